import {
  type CardReport,
  peerCard,
  type SecurityRequirement,
  type SecurityScheme,
} from '../../adapters/a2a-peer/commands.js';
import { tokenForUrl } from '../lookup/connection.js';
import { EXIT } from '../output/exit-status.js';
import { print, printJson, table } from '../output/terminal.js';

const CELL_CHARACTERS = 300;
const SHOWN_ROWS = 100;

/** A peer's text on one line, so that it cannot pass for a line of ours. `--json` has all of it. */
function line(text: string): string {
  const flat = text.replace(/\s+/g, ' ').trim();
  return flat.length > CELL_CHARACTERS ? `${flat.slice(0, CELL_CHARACTERS).toWellFormed()}…` : flat;
}

function section(title: string, rows: string[][]): string[] {
  if (rows.length === 0) return [];
  const shown = table(rows.slice(0, SHOWN_ROWS).map((row) => ['', ...row.map(line)]));
  const more = rows.length > SHOWN_ROWS ? `\n  and ${rows.length - SHOWN_ROWS} more, which --json shows` : '';
  return [`${title}\n${shown}${more}`];
}

function wordsFor(scheme: SecurityScheme): string {
  switch (scheme.type) {
    case 'apiKey':
      return `API key in the ${scheme.location} ${scheme.parameter}`;
    case 'http':
      return `HTTP ${scheme.scheme}`;
    case 'oauth2':
      return `OAuth 2.0: ${scheme.flows.join(', ')}${scheme.tokenUrl ? `, tokens from ${scheme.tokenUrl}` : ''}`;
    case 'openIdConnect':
      return `OpenID Connect ${scheme.discoveryUrl ?? ''}`;
    case 'mutualTLS':
      return 'mutual TLS';
    case 'unknown':
      return 'of an unknown type';
  }
}

const needed = (requirement: SecurityRequirement): string =>
  requirement
    .map(({ scheme, scopes }) => (scopes.length > 0 ? `${scheme} (${scopes.join(' ')})` : scheme))
    .join(' and ') || 'nothing';

const USES = { preferred: 'the router calls this one', usable: '', unusable: 'cannot be called' };

function verdictOf({ problems }: CardReport, isUsable: boolean): string {
  if (!isUsable) return 'The router cannot call this agent.';
  return problems.length > 0 ? 'The router can use this card all the same.' : 'No problem found.';
}

function viewOf(report: CardReport, isUsable: boolean): string {
  const { schemes, requirements } = report.security;
  const features = [report.streaming && 'streaming', report.pushNotifications && 'push notifications'];
  const facts = [
    ['Name', report.name],
    ['Version', report.version],
    ['About', report.description],
    ['Card', report.cardUrl],
    ['Offers', features.filter(Boolean).join(', ')],
    ['Takes', report.inputModes.join(', ')],
    ['Gives', report.outputModes.join(', ')],
    ['Needs', requirements.map(needed).join(', or ') || 'no credentials, as far as the card says'],
  ];
  const sections = {
    Bindings: report.interfaces.map(({ binding, version, url, use }) => [binding, version, url, USES[use]]),
    Skills: report.skills.map(({ id, name, description }) => [name || id, description]),
    Security: schemes.map((scheme) => [scheme.name, wordsFor(scheme)]),
    Extensions: report.extensions.map(({ uri, required }) => [uri, required ? 'required' : '']),
    Problems: report.problems.map(({ level, field, message }) => [level, field, message]),
  };
  return [
    table(facts.filter(([, value]) => value !== '').map((row) => row.map(line))),
    ...Object.entries(sections).flatMap(([title, rows]) => section(title, rows)),
    verdictOf(report, isUsable),
  ].join('\n\n');
}

export async function card(url: string, flags: { tokenEnv?: string; json?: boolean }): Promise<number> {
  const report = await peerCard(url, tokenForUrl(url, flags.tokenEnv));
  const ok = report.problems.every(({ level }) => level !== 'error');
  if (flags.json) printJson({ ok, ...report });
  else print(viewOf(report, ok));
  return ok ? EXIT.ok : EXIT.failed;
}
