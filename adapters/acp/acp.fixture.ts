import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { processesOf } from '../../conformance/codex/codex.fixture.js';
import { failuresOf, idsOf } from '../../conformance/suite/suite.fixture.js';
import { startRouter, tempFolder } from '../../core/router.fixture.js';
import { acp } from './index.js';

const AGENT = fileURLToPath(new URL('scripted-agent.fixture.mjs', import.meta.url));

/** A workspace and a home for the scripted agent with these traits. */
export function scriptedAgent(traits = [], more = {}) {
  const root = tempFolder();
  const [home, workspace] = ['home', 'workspace'].map((name) => join(root, name));
  for (const folder of [home, workspace]) mkdirSync(folder);
  // `processesOf` finds processes by CODEX_HOME.
  const env = { AGENT_HOME: home, CODEX_HOME: home };
  const journal = join(home, 'journal');
  // The router opens and closes a session at its start, to learn the agent's models.
  const heard = (method) => all(method).filter(({ sessionId }) => !isProbe(sessionId));
  const isProbe = (id) => id !== undefined && all('session/delete').some(({ sessionId }) => sessionId === id);
  const all = (method) =>
    (existsSync(journal) ? readFileSync(journal, 'utf8').split('\n').slice(0, -1) : [])
      .map((line) => JSON.parse(line))
      .filter((entry) => entry.method === method);
  return {
    home,
    workspace,
    options: { command: process.execPath, args: [AGENT, ...traits], workspace, env, home: [home], ...more },
    heard,
    choices: () => heard('decided').map(({ choice }) => choice),
    prompted: (count) => expect.poll(() => heard('session/prompt').length).toBe(count),
    /** Without those of the sandbox. */
    processes: () => processesOf({ home }).filter(({ command }) => !/^\S*bwrap /.test(command)),
  };
}

/** A router on `options`. `restart` stops it, and resolves with another on the same state. */
export async function routerOn(options, settings) {
  const started = await startRouter(
    { backend: acp(options), concurrency: settings?.concurrency, ...settings?.agent },
    settings,
  );
  const restart = async (changes) => {
    await started.router.stop();
    return routerOn({ ...options, ...changes }, { ...settings, stateDir: started.stateDir });
  };
  return { ...started, restart };
}

export async function scriptedRouter(traits, more, settings) {
  const agent = scriptedAgent(traits, more);
  return { ...agent, ...(await routerOn(agent.options, settings)) };
}

export const sending = (update) => `send ${JSON.stringify(update)}`;
export const ending = (response) => `end ${JSON.stringify(response)}`;

const SKIPPED = [
  ...['card.signature-form', 'card.signature-valid', 'card.tls', 'tenant.routes'],
  ...['stream.not-offered', 'push.not-offered', 'extension.required'],
  ...['preferences.exact', 'preferences.fallback', 'preferences.partial-use'],
  ...['send.direct-message', 'question.auth-required'],
];

/** No check fails, and only those are skipped that no ACP agent on loopback can meet, and `alsoSkipped`. */
export function expectConforming(report, alsoSkipped = []) {
  expect(failuresOf(report)).toEqual([]);
  expect(idsOf(report, 'skipped')).toEqual([...SKIPPED, ...alsoSkipped].sort());
  expect(report.counts.passed).toBeGreaterThan(0);
}
