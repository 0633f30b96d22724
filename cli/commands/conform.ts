import type { JsonWebKey } from 'node:crypto';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  CHECKS,
  conform as runSuite,
  type ConformOptions,
  junitReport,
  serveTckAgent,
  textReport,
} from '../../conformance/index.js';
import { messageOf, RouterError } from '../../core/index.js';
import { EXIT } from '../output/exit-status.js';
import { runUntilStopped } from './start.js';
import { note, print, printJson, table } from '../output/terminal.js';

interface Flags {
  config?: string;
  agent?: string[];
  binding?: ConformOptions['bindings'];
  only?: string[];
  prompt?: string;
  longPrompt?: string;
  askPrompt?: string;
  answer?: string;
  directPrompt?: string;
  authPrompt?: string;
  tokenEnv?: string;
  otherTokenEnv?: string;
  cardKey?: string;
  webhookUrl?: string;
  webhookPort?: number;
  timeout?: number;
  list?: boolean;
  serve?: boolean;
  port: number;
  verbose?: boolean;
  json?: boolean;
  junit?: string;
}

const URL_FLAGS = ['tokenEnv', 'otherTokenEnv', 'cardKey', 'webhookUrl', 'webhookPort'] as const;

const usage = (message: string): RouterError => new RouterError('USAGE', message);

function targetOf(url: string | undefined, flags: Flags): string | { configFile: string } {
  if (url !== undefined && flags.config === undefined) {
    if (flags.agent) throw usage("--agent goes with --config. For a server, give the agent's own URL.");
    return url;
  }
  if (url !== undefined || flags.config === undefined) throw usage('Give either a URL or --config FILE.');
  if (URL_FLAGS.some((name) => flags[name] !== undefined)) {
    throw usage('Tokens, a card key and a webhook go with a URL. With --config the suite makes its own.');
  }
  return { configFile: flags.config };
}

function webhookOf({ webhookUrl: url, webhookPort: port }: Flags): ConformOptions['webhook'] {
  if (url === undefined && port === undefined) return undefined;
  if (url === undefined || port === undefined) throw usage('Give --webhook-url and --webhook-port together.');
  return { url, port };
}

async function readKey(file: string): Promise<JsonWebKey> {
  try {
    return JSON.parse(await readFile(file, 'utf8')) as JsonWebKey;
  } catch {
    throw usage(`${file} cannot be read as a JSON Web Key.`);
  }
}

/** The first Ctrl-C lets the suite cancel its tasks and remove its state. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) {
    process.once(name, () => {
      note('Stopping after this check.');
      controller.abort(new RouterError('INTERRUPTED', 'The run was stopped before its end.'));
    });
  }
  return controller.signal;
}

async function serve({ port, json }: Flags): Promise<number> {
  // The TCK sends no token.
  delete process.env.CODEX_A2A_BEARER_TOKEN;
  const stateDir = await mkdtemp(join(tmpdir(), 'a2a-tck-'));
  const start = () => serveTckAgent(port, stateDir);
  return runUntilStopped(() => Promise.resolve({ start, source: "the TCK's scripted agent" }), json).finally(
    () => rm(stateDir, { recursive: true }),
  );
}

export async function conform(url: string | undefined, flags: Flags): Promise<number> {
  if (flags.serve) return serve(flags);
  if (flags.list) {
    if (flags.json) printJson(CHECKS);
    else print(table(CHECKS.map(({ id, level, section, title }) => [id, level, section, title])));
    return EXIT.ok;
  }
  const report = await runSuite(targetOf(url, flags), {
    prompts: {
      complete: flags.prompt,
      long: flags.longPrompt,
      ask: flags.askPrompt,
      answer: flags.answer,
      direct: flags.directPrompt,
      auth: flags.authPrompt,
    },
    agents: flags.agent,
    bindings: flags.binding,
    only: flags.only,
    tokenEnv: flags.tokenEnv,
    otherTokenEnv: flags.otherTokenEnv,
    cardKey: flags.cardKey === undefined ? undefined : await readKey(flags.cardKey),
    webhook: webhookOf(flags),
    timeoutSeconds: flags.timeout,
    signal: interruption(),
    onPlan({ agent, turns }) {
      if (turns > 0) note(`Checking ${agent} spends up to ${turns} turns of its model. Ctrl-C stops it.`);
    },
  });
  const wantsToken = report.results.some(
    (result) =>
      result.outcome === 'failed' && result.exchanges.some(({ reply }) => reply.startsWith('HTTP 401')),
  );
  if (url !== undefined && flags.tokenEnv === undefined && wantsToken)
    throw usage('The server wants a token. Name its variable with --token-env.');
  if (flags.json) printJson(report);
  else print(textReport(report, flags));
  if (flags.junit !== undefined) {
    await writeFile(flags.junit, junitReport(report)).catch((error: unknown) => {
      throw new RouterError('NOT_WRITTEN', `The JUnit report was not written: ${messageOf(error)}`);
    });
  }
  return report.ok ? EXIT.ok : EXIT.failed;
}
