import { strict as assert } from 'node:assert';
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { linesOf } from '../../core/control/index.js';

export const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));
export const MAIN = pathOf('../../cli/main.js');
export const ECHO = { use: pathOf('servers/echo-backend.js') };

const root = mkdtempSync(join(tmpdir(), 'a2a-bench-'));
const running = new Set<ChildProcess>();
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
  rmSync(root, { recursive: true, force: true, maxRetries: 5 });
});

export const newFolder = (): string => mkdtempSync(join(root, 'run-'));

export interface Server {
  url: string;
  pid: number;
  stop(): Promise<void>;
}

export function launch(args: string[], env: Record<string, string> = {}, log?: string): ChildProcess {
  const child = spawn(process.execPath, args, {
    env: { PATH: process.env.PATH, HOME: root, ...env },
    stdio: ['pipe', 'pipe', log ? openSync(log, 'a') : 'inherit'],
  });
  running.add(child.once('exit', () => running.delete(child)));
  return child;
}

export async function end(child: ChildProcess): Promise<void> {
  if (child.kill()) await once(child, 'exit');
}

/** The whole time of a process that prints `word`. */
export async function toExit(word: string, args: string[], input = ''): Promise<number> {
  const began = performance.now();
  const child = launch(args, {}, join(newFolder(), 'log'));
  child.stdin?.end(input);
  const [printed] = await Promise.all([child.stdout && text(child.stdout), once(child, 'exit')]);
  assert.ok(printed?.includes(word), `${args.join(' ')} never said ${word.slice(0, 100)}.`);
  return performance.now() - began;
}

/** Starts a server in a process of its own, with its log in a file, and resolves once it has printed its URL. */
async function serve(args: string[], env?: Record<string, string>): Promise<Server> {
  const log = join(newFolder(), 'log');
  const child = launch(args, env, log);
  for await (const line of child.stdout ? linesOf(child.stdout) : []) {
    const [url] = /http:\/\/127[^/]+/.exec(line) ?? [];
    if (url) return { url, pid: child.pid ?? NaN, stop: () => end(child) };
  }
  throw new Error(`${args.join(' ')} did not start: ${readFileSync(log, 'utf8')}`);
}

export const configIn = (folder: string): string => join(folder, 'a2a-router.config.json');

/** The real command, with default settings but for its port. */
export function router(
  folder = newFolder(),
  agent: object = { backend: ECHO },
  plugins: object[] = [],
  env?: Record<string, string>,
  entry: object = {},
): Promise<Server> {
  const config = {
    agents: { agent },
    plugins: [{ use: 'a2a-inbound', agents: ['agent'], port: 0, ...entry }, ...plugins],
  };
  writeFileSync(configIn(folder), JSON.stringify(config));
  return serve([MAIN, 'start', '--config', configIn(folder)], env);
}

export const sdkInMemory = (): Promise<Server> => serve([pathOf('servers/sdk.js')]);
export const floor = (): Promise<Server> =>
  serve([pathOf('servers/floor.js'), join(newFolder(), 'floor.db')]);

export function sdkOnSqlite(): Promise<Server> {
  const file = join(newFolder(), 'sdk.db');
  execFileSync('a2a-db', ['upgrade', '--url', `sqlite:${file}`]);
  return serve([pathOf('servers/sdk.js'), file]);
}

/** Resident memory. */
export function megabytesOf({ pid }: { pid?: number }): number {
  return Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)], { encoding: 'utf8' })) / 1024;
}
