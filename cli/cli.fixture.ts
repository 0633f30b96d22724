import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect, onTestFinished } from 'vitest';
import { rpcClient } from '../adapters/a2a-inbound/inbound.fixture.js';
import { CODEX_BIN } from '../conformance/codex/codex.fixture.js';
import { lastingPort } from '../conformance/lasting-port.js';

/** The built command. `npm test` builds it first. */
export const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

const OTHER_AGENTS = ['claude', 'claude-agent-acp', 'gemini', 'opencode'];

/** A folder of PATH, or if one of the user's own agents is in it, a folder of links to its other programs. */
function withoutAgents(folder) {
  if (!OTHER_AGENTS.some((name) => existsSync(join(folder, name)))) return folder;
  const links = mkdtempSync(join(tmpdir(), 'a2a-test-path-'));
  afterAll(() => rmSync(links, { recursive: true }));
  for (const name of readdirSync(folder).filter((one) => !OTHER_AGENTS.includes(one)))
    symlinkSync(resolve(folder, name), join(links, name));
  return links;
}

/** Has this project's Codex, and no other agent for `init` to find. */
export const PATH = [dirname(CODEX_BIN), ...process.env.PATH.split(':')].map(withoutAgents).join(':');

/** Starts a program with only the variables given, and collects what it prints. It is ended with the test. An `input` of null leaves stdin open. */
export function launch(command, args, { env, cwd, input = '' }) {
  const child = spawn(command, args, { env: { PATH, ...env }, cwd });
  const run = { child, stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => (run[name] += text));
  child.stdin.on('error', () => {});
  if (input !== null) child.stdin.end(input);
  const exited = once(child, 'close').then(([status]) => ({
    status,
    stdout: run.stdout,
    stderr: run.stderr,
  }));
  onTestFinished(async () => {
    child.kill();
    await exited;
  });
  return Object.assign(run, { exited });
}

/** The command as a user has it whose home folder is `home`. */
export function commandIn(home, baseEnv = {}, main = MAIN) {
  const begin = (args, { env, ...options } = {}) =>
    launch(process.execPath, [main, ...args], {
      cwd: home,
      ...options,
      env: { HOME: home, ...baseEnv, ...env },
    });
  return {
    begin,
    run: (args, options) => begin(args, options).exited,
    /** Runs `start` until it has said what it serves. */
    async start(args = [], options = {}) {
      const router = begin(['start', ...args], options);
      const ended = router.exited.then(({ stderr }) => Promise.reject(new Error(`start ended: ${stderr}`)));
      await Promise.race([expect.poll(() => router.stdout).toMatch(/Config.*\n/), ended]);
      ended.catch(() => {});
      const url = /http:\/\/127[^/]+/.exec(router.stdout)?.[0];
      return Object.assign(router, { url, client: rpcClient(url) });
    },
  };
}

/** The command of a user who has set CODEX_WORKSPACE_ROOT and has no config. */
export const commandFor = (rig, env = {}) =>
  commandIn(rig.root, { ...rig.env, CODEX_WORKSPACE_ROOT: rig.workspace, CODEX_A2A_PORT: '0', ...env });

const TYPIST = `
import json, os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[2], sys.argv[2:])
seen = b''
for prompt, keys in json.loads(sys.argv[1]):
    while prompt.encode() not in seen: seen += os.read(terminal, 1000)
    os.write(terminal, keys.encode() + b'\\r')
    seen = b''
try:
    while os.read(terminal, 1000): pass
except OSError: pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))`;

/** Runs the command in a terminal, and types each answer once its prompt is there. */
export const inTerminal = (args, dialogue, options) =>
  launch('python3', ['-c', TYPIST, JSON.stringify(dialogue), process.execPath, MAIN, ...args], options)
    .exited;

/** A free port whose successor is free too. The system hands neither to another test meanwhile. */
export async function freePortPair() {
  const [port, second] = [await lastingPort(), createServer()];
  const isFree = await once(second.listen(port + 1, '127.0.0.1'), 'listening').catch(() => false);
  await new Promise((closed) => second.close(closed));
  return isFree ? port : freePortPair();
}
