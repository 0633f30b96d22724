/** Turns path rules into a command for bubblewrap or Seatbelt, with @anthropic-ai/sandbox-runtime. */
import { type ChildProcess, execFile } from 'node:child_process';
import { constants, existsSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, isAbsolute, join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import type { LinuxSandboxParams } from '@anthropic-ai/sandbox-runtime/dist/sandbox/linux-sandbox-utils.js';
import type { MacOSSandboxParams } from '@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js';
import { linesOf } from '../../../../core/control/lines.js';
import { messageOf, RouterError } from '../../../../core/index.js';
import { registered } from '../registry.js';
import { quoted } from '../shell-word.js';
import type { PathRules } from './confinement.js';
import { foldersAbove, isWithin, realPaths } from './file-rules.js';
import { socketPlaces } from './open-sockets.js';
import { socketFilter } from './socket-filter.js';

const { S_IXGRP, S_IXOTH } = constants;

export const SHELL = '/bin/sh';
const MAC_DEVICES = [
  '/dev/stdout',
  '/dev/stderr',
  '/dev/null',
  '/dev/tty',
  '/dev/dtracehelper',
  '/dev/autofs_nowait',
];
const OPEN_NETWORK = '(allow network*)';
/** Whoever opens the router's socket is its owner. The one socket that stays open looks up names. */
const OPEN_NETWORK_BUT_SOCKETS =
  `${OPEN_NETWORK}(deny network-outbound (remote unix-socket))` +
  '(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))';

const WITHOUT = 'To run the agent with all of your rights instead, set `sandbox: danger-full-access`.';
const INSTALL = 'Install bubblewrap, as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`.';
const ALLOW_NAMESPACES =
  'On Linux it needs user namespaces: a container has to allow them, and Ubuntu 24.04 needs `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`.';

interface Rules extends PathRules {
  /** The process's own temp folder. */
  temp: string;
  /** What has to stay in its place, even if that is in /tmp. */
  needed: string[];
  /** Folders that take the place of others. */
  standIns: [folder: string, place: string][];
}

export interface SandboxCommand {
  /** For a shell that has five pipes. Give that to `reportOf`. */
  line: string;
  filter?: Buffer;
}

/** `cause` is what the sandbox's tool has said. */
export function noSandbox(cause: unknown, fix = ALLOW_NAMESPACES): RouterError {
  return new RouterError('NO_SANDBOX', `No sandbox can be made for the agent. ${fix} ${WITHOUT}`, {
    outcome: 'not-started',
    cause,
  });
}

/** Runs inside the sandbox, so its report proves that there is one. */
function scriptFor([program = '', ...args]: string[], temp: string): string {
  return [
    // The way up from a folder in a worktree crosses a mount.
    `export TMPDIR=${quoted(temp)} GIT_DISCOVERY_ACROSS_FILESYSTEM=1`,
    `found=$(command -v -- ${quoted(program)}) && case $found in */*) [ -f "$found" ] && [ -x "$found" ];; esac || { echo not-found >&3; exit 127; }`,
    'echo started >&3',
    `exec ${[program, ...args].map(quoted).join(' ')} 3>&- 4<&-`,
  ].join('\n');
}

/** Lets a sandbox start, and resolves with what it says of its program. It says nothing if it could not be made. */
export async function reportOf(
  { stdio: [, , , report, rules] }: ChildProcess,
  { filter }: SandboxCommand,
): Promise<string | undefined> {
  if (rules instanceof Writable) rules.on('error', () => undefined).end(filter);
  if (report instanceof Readable) for await (const line of linesOf(report)) return line;
  return undefined;
}

/** PATH may name a folder that an agent can write, such as a project's `node_modules/.bin`. */
function bubblewrap(writable: string[]): string {
  const untrusted = [...writable, ...realPaths(registered('writable').map(({ folder }) => folder))];
  const isTrusted = (path: string): boolean => !untrusted.some((folder) => isWithin(path, folder));
  const folders = realPaths((process.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder)));
  const found = realPaths(folders.filter(isTrusted).map((folder) => join(folder, 'bwrap'))).find(isTrusted);
  if (found === undefined) throw noSandbox(undefined, INSTALL);
  return found;
}

/**
 * Calls a function of the library in a process of its own: it guards the dotfiles of its working directory by making
 * them, which would litter a workspace that the router was started in. These functions are below the library's manager,
 * which lets every sandbox write some shared folders and drops a path that looks like a pattern.
 */
async function callLibrary(
  module: string,
  name: string,
  params: LinuxSandboxParams | MacOSSandboxParams,
): Promise<string> {
  const file = createRequire(import.meta.url).resolve(
    `@anthropic-ai/sandbox-runtime/dist/sandbox/${module}.js`,
  );
  const script = `import { ${name} as wrap } from ${JSON.stringify(pathToFileURL(file))};
    import { json } from 'node:stream/consumers';
    process.stdout.write(await wrap(await json(process.stdin)));`;
  const call = promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], {
    cwd: '/',
    env: { PATH: '/usr/bin:/bin' },
  });
  call.child.stdin?.on('error', () => undefined).end(JSON.stringify(params));
  return call.then(
    ({ stdout }) => stdout,
    (error: unknown) => Promise.reject(noSandbox(messageOf(error), 'Its rules were refused.')),
  );
}

/** Adds words to the library's command line, after the first place that has `anchor`. */
function after(line: string, anchor: string, words: string[]): string {
  if (!line.includes(anchor))
    throw noSandbox(
      anchor,
      'The installed @anthropic-ai/sandbox-runtime is not the one that the router asks for.',
    );
  return line.replace(anchor, () => [anchor, ...words.map(quoted)].join(' '));
}

/** Programs write /tmp whatever TMPDIR says, so the process's own folder takes its place, but for these entries. */
function keptInTmp({ needed }: Rules): string[] {
  const tops = needed.flatMap((path) => /^\/tmp\/[^/]+/.exec(path) ?? []);
  return [...new Set(tops)].filter((top) => existsSync(top));
}

/** In a sandbox, root has no more rights than a folder's mode gives it. Behind a closed one nothing can be mounted, or read. */
function isClosed(path: string): boolean {
  const isOpen = (folder: string): boolean => {
    const stats = statSync(folder, { throwIfNoEntry: false });
    if (!stats || stats.uid === 0) return true;
    return (stats.mode & (process.getgroups?.().includes(stats.gid) ? S_IXGRP : S_IXOTH)) !== 0;
  };
  return process.geteuid?.() === 0 && !foldersAbove(path).every(isOpen);
}

/** Root owns the kernel's settings, and needs this capability to start a sandbox of its own, as Codex does. */
const AS_ROOT = ['--ro-bind', '/proc/sys', '/proc/sys', '--cap-add', 'CAP_SETFCAP'];

/**
 * The library's own filter for sockets needs a second user namespace. Ubuntu forbids that, and under root it shows the
 * process a /proc with the wrong ids. So bubblewrap is given one.
 */
async function onLinux(params: LinuxSandboxParams, rules: Rules): Promise<SandboxCommand> {
  const isOffline = params.needsNetworkRestriction;
  const filter = isOffline ? undefined : socketFilter();
  if (!isOffline && !filter) throw noSandbox(undefined, 'It needs an x64 or arm64 processor.');
  const kept = keptInTmp(rules);
  const isInSight = (path: string): boolean =>
    !isWithin(path, '/tmp') || kept.some((top) => isWithin(path, top));
  const sockets = isOffline ? socketPlaces().filter(isInSight) : [];
  const linux = {
    ...params,
    readConfig: {
      ...params.readConfig,
      denyOnly: [...rules.hidden, ...sockets].filter((path) => !isClosed(path)),
    },
    bwrapPath: bubblewrap(rules.writable),
    // The library's search for dotfiles is not wanted, and would wait ten seconds where ripgrep is not installed.
    ripgrepConfig: { command: SHELL, args: ['-c', ':'] },
    allowAllUnixSockets: true,
  };
  const ownTmp = ['--bind', rules.temp, '/tmp', ...kept.flatMap((top) => ['--ro-bind', top, top])];
  const line = after(
    await callLibrary('linux-sandbox-utils', 'wrapCommandWithSandboxLinux', linux),
    ' --ro-bind / /',
    ownTmp,
  );
  const more = [
    ...rules.standIns.flatMap((pair) => ['--bind', ...pair]),
    '--unshare-ipc',
    ...(filter ? ['--seccomp', '4'] : []),
    ...(process.geteuid?.() === 0 ? AS_ROOT : []),
  ];
  return { line: after(line, ' --cap-drop ALL --proc /proc', more), filter };
}

async function onMac(params: MacOSSandboxParams, rules: Rules): Promise<SandboxCommand> {
  const pattern = [...rules.writable, ...rules.readOnly, ...rules.hidden].find((path) =>
    /[*?[\]]/.test(path),
  );
  if (pattern !== undefined)
    throw noSandbox(pattern, 'On macOS no path in its rules may have *, ?, [ or ]. Rename it.');
  const writeConfig = { allowOnly: [...MAC_DEVICES, ...rules.writable], denyWithinAllow: rules.readOnly };
  const line = await callLibrary('macos-sandbox-utils', 'wrapCommandWithSandboxMacOS', {
    ...params,
    writeConfig,
    allowPty: true,
  });
  return { line: line.replace(OPEN_NETWORK, OPEN_NETWORK_BUT_SOCKETS) };
}

/** The command that runs `words` under these rules. Throws `NO_SANDBOX` with the fix, if this system has no tool for it. */
export async function sandboxCommand(
  words: string[],
  rules: Rules,
  network: boolean,
): Promise<SandboxCommand> {
  const { platform } = process;
  if (platform !== 'linux' && platform !== 'darwin')
    throw noSandbox(undefined, 'It needs Linux, WSL 2 or macOS.');
  const params = {
    command: scriptFor(words, platform === 'linux' ? '/tmp' : rules.temp),
    binShell: SHELL,
    needsNetworkRestriction: !network,
    readConfig: { denyOnly: rules.hidden, allowWithinDeny: rules.visible },
    writeConfig: { allowOnly: rules.writable, denyWithinAllow: rules.readOnly },
  };
  return (platform === 'linux' ? onLinux : onMac)(params, rules);
}
