import { resolve } from 'node:path';
import { loadFile } from '../../config-schema/index.js';
import { type Backend, type RouterConfig, RouterError } from '../../core/index.js';
import { checkConfig } from '../../core/api/config.js';
import { createRouter } from '../../index.js';
import { entryChecks, entryStarts, entryStops } from './checks/entries.js';
import { CHECKS } from './checks/index.js';
import { checkEntries } from './entries/check-entries.js';
import type { ConformOptions } from './options.js';
import { isChosen, isNamedBy } from './plan.js';
import { type CheckResult, type Report, reportOf } from './report.js';
import { textReport } from './reports/text.js';
import { runChecks } from './run-checks.js';
import { type Blueprint, checkThroughRouter } from './trial-router.js';

/**
 * A server's URL, a config file, a config or a lone backend. The suite restarts its router, so give a function if
 * a backend or plugin cannot be started twice.
 */
export type ConformTarget =
  | string
  | { configFile: string }
  | RouterConfig
  | Backend
  | (() => RouterConfig | Backend | Promise<RouterConfig | Backend>);

function tokenIn(name: string | undefined): string | undefined {
  if (name === undefined) return undefined;
  const token = process.env[name];
  if (token) return token;
  // The name is left out, since a token may have been given in its place.
  throw new RouterError(
    'NO_TOKEN',
    'A token variable is unset or empty. Give its name, and not the token itself.',
  );
}

function checkUrl(url: string, options: ConformOptions): Promise<CheckResult[]> {
  const [token, otherToken] = [tokenIn(options.tokenEnv), tokenIn(options.otherTokenEnv)];
  if (otherToken !== undefined && (token === undefined || token === otherToken)) {
    throw new RouterError('NO_TOKEN', 'The scoping checks need the tokens of two different callers.');
  }
  return runChecks({ agent: url, url }, { ...options, token, otherToken });
}

async function blueprintOf(target: Exclude<ConformTarget, string>): Promise<Blueprint> {
  if ('configFile' in target) {
    const loaded = await loadFile(resolve(target.configFile));
    // Only the loader's own start knows the config's local modules, which have to be out of an agent's reach.
    return { config: loaded.config, start: (derived, options) => loaded.start(options, derived) };
  }
  const given = typeof target === 'function' ? await target() : target;
  const config = 'agents' in given ? given : { agents: { agent: { backend: given } } };
  return { config: checkConfig(config), start: createRouter };
}

async function checkConfigured(
  target: Exclude<ConformTarget, string>,
  options: ConformOptions,
): Promise<CheckResult[]> {
  const blueprint = await blueprintOf(target);
  const known = Object.keys(blueprint.config.agents);
  const { agents = known } = options;
  const unknown = agents.find((agent) => !known.includes(agent));
  if (unknown !== undefined) {
    throw new RouterError('NO_AGENT', `The config has no agent "${unknown}". It has: ${known.join(', ')}.`);
  }
  const results = await checkEntries(blueprint, options);
  // The routers that follow may have the same plugin, and would not start or not stop.
  const isStuck = results.some(
    ({ id, outcome }) => outcome === 'failed' && [entryStarts.id, entryStops.id].includes(id),
  );
  const isDone = CHECKS.every(
    ({ id }) => !isChosen(options, id) || entryChecks.some((check) => check.id === id),
  );
  if (isStuck || isDone) return results;
  const remote = agents.find((agent) => blueprint.config.agents[agent]?.backend.name === 'other-nodes');
  if (remote !== undefined)
    throw new RouterError(
      'NO_AGENT',
      `The agent "${remote}" runs on other nodes. Check it by its URL, and name the others with --agent.`,
    );
  for (const agent of agents)
    results.push(...(await checkThroughRouter(() => blueprintOf(target), agent, options)));
  return results;
}

/** Runs the conformance suite. It throws only if it cannot run; failed checks are in the report. */
export async function conform(target: ConformTarget, options: ConformOptions = {}): Promise<Report> {
  const unknown = options.only?.find((name) => !CHECKS.some(({ id }) => isNamedBy(name, id)));
  if (unknown !== undefined) {
    throw new RouterError(
      'NO_CHECK',
      `"${unknown}" names no check. \`a2a-router conform --list\` shows them all.`,
    );
  }
  const results = await (typeof target === 'string'
    ? checkUrl(target, options)
    : checkConfigured(target, options));
  if (results.length === 0)
    throw new RouterError('NO_CHECK', 'No chosen check applies to the chosen bindings.');
  return reportOf(results);
}

/**
 * Runs the suite, and throws its findings if a MUST failed. It works in any test runner.
 *
 * @example
 * test('painter conforms', () => assertConforms(painter, { prompts: { ask: 'paint' } }), 120_000);
 */
export async function assertConforms(target: ConformTarget, options?: ConformOptions): Promise<Report> {
  const report = await conform(target, options);
  if (!report.ok) throw new RouterError('NOT_CONFORMING', textReport(report));
  return report;
}
