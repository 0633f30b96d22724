import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { CODEX_BIN, offlineCodex, runToItsEnd } from '../../../conformance/codex/codex.fixture.js';
import { answerOf, message } from '../../../core/router.fixture.js';
import { createRouter } from '../../../index.js';
import { codexAppServer, codexCli } from '../../index.js';

export const BACKENDS = { 'codex-app-server': codexAppServer, 'codex-cli': codexCli };
export const EVERY_SANDBOX = Object.keys(BACKENDS).flatMap((name) =>
  ['read-only', 'workspace-write'].map((sandbox) => [name, sandbox]),
);

/** Writes a file, with the folders above it. */
export function plant(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

export const attached = (text, filename = 'notes.txt') => ({ raw: btoa(text), filename });

/** The scripted model runs a prompt's first line, so the lines that name attached files stay out of the command. */
function firstLine({ prompt, toolOutputs }, reply) {
  const [line] = prompt.split('\n');
  if (!/^(\$|js) /.test(line)) return 'default';
  if (toolOutputs.length > 0) return reply.say(toolOutputs.join());
  const command = line.replace('$FILE', /saved at: (.*)/.exec(prompt)?.[1]).slice(2);
  return line.startsWith('$') ? runToItsEnd(reply, command) : reply.code(command);
}

/** `$ <command>` runs a command, in which `$FILE` is the first attached file, and `js <code>` calls Codex's tools. */
export const probingCodex = ({ script, ...options } = {}) =>
  offlineCodex({
    ...options,
    script: async (request, reply) =>
      !script || (await script(request, reply)) === 'default' ? firstLine(request, reply) : undefined,
  });

/** A router on the real Codex of `rig`. `source` is the config's file and modules. */
export async function confined(rig, name, options, { source, concurrency, ...config } = {}) {
  const backend = BACKENDS[name]({ bin: CODEX_BIN, workspace: rig.workspace, env: rig.env, ...options });
  const router = await createRouter(
    {
      stateDir: join(rig.root, 'state'),
      agents: { agent: { backend, concurrency } },
      logLevel: 'error',
      ...config,
    },
    source,
  );
  onTestFinished(() => router.stop());
  const send = async (text, { caller, files = [], ...fields } = {}) => {
    const sent = message(text, { parts: [{ text }, ...files], ...fields });
    return (await router.send({ message: sent }, { agent: 'agent', ...(caller && { caller }) })).task;
  };
  /** What a command prints. It throws if the sandbox did not run the command, which would also print no secret. */
  const run = async (command, fields) => {
    const task = await send(`$ { ${command}; } 2>&1; echo ran-$((6*7))`, fields);
    if (!answerOf(task).includes('ran-42')) throw new Error(`It did not run: ${JSON.stringify(task)}`);
    return answerOf(task);
  };
  return { router, stateDir: router.stateDir, send, run };
}

/** Runs `command` once `file` exists. */
export const after = (file, command) => `until [ -e ${file} ]; do sleep 0.05; done; ${command}`;
