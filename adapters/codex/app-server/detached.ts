import { createHash } from 'node:crypto';
import { on, once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WebSocket } from 'ws';
import { type Host, version } from '../../../core/index.js';
import { endOrphans, processes } from '../../kits/agent/index.js';
import { type Channel, EXIT_MS, launchOf, notFound } from '../client/codex-process.js';
import { codexErrors } from '../errors.js';
import type { Settings } from '../options.js';

const START_MS = 30_000;
const POLL_MS = 25;

/** What a router leaves in its state folder for the next one, and for `a2a-router stop`. */
interface Note {
  pid: number;
  tag: string;
  /** A hash of the settings that it was started with. */
  settings: string;
}

const folderIn = (stateDir: string): string => join(stateDir, 'detached');
const socketFor = (noteFile: string): string => noteFile.replace(/\.json$/, '.sock');

function noteFilesIn(stateDir: string): string[] {
  const folder = folderIn(stateDir);
  return (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => name.endsWith('.json'))
    .map((name) => join(folder, name));
}

const noteIn = (file: string): Note => JSON.parse(readFileSync(file, 'utf8')) as Note;

async function open(noteFile: string): Promise<WebSocket | undefined> {
  const { WebSocket } = await import('ws');
  try {
    // Codex makes the path a link to a short one of its own.
    const path = realpathSync(socketFor(noteFile));
    const socket = new WebSocket('ws://localhost/', {
      createConnection: () => connect(path),
      perMessageDeflate: false,
      maxPayload: 0,
    });
    await once(socket, 'open');
    return socket.on('error', () => undefined);
  } catch {
    return undefined;
  }
}

/** A process id is trusted only while the socket answers: after a reboot it may be another program's. */
async function end(noteFile: string, { pid, tag }: Note, socket: WebSocket | undefined): Promise<void> {
  // At the first signal Codex waits for its turns to end, and at the second it interrupts them.
  const giveUpAt = Date.now() + EXIT_MS;
  while (socket && socket.readyState !== socket.CLOSED) {
    processes.kill(-pid, Date.now() < giveUpAt ? 'SIGTERM' : 'SIGKILL');
    await sleep(100);
  }
  await processes.endTagged(tag);
  if (existsSync(noteFile) && noteIn(noteFile).tag === tag)
    for (const file of [noteFile, socketFor(noteFile)]) rmSync(file, { force: true });
}

/** Ends every detached Codex of a state folder, and resolves with how many were running. */
export async function endDetachedCodex(stateDir: string): Promise<number> {
  let running = 0;
  for (const file of noteFilesIn(stateDir)) {
    const socket = await open(file);
    running += socket ? 1 : 0;
    await end(file, noteIn(file), socket);
  }
  return running;
}

function channelOver(socket: WebSocket, noteFile: string, note: Note): Channel {
  const messages = on(socket, 'message', { close: ['close'] }) as AsyncIterable<[Buffer]>;
  let leaving = false;
  let stopping = false;
  const gone = once(socket, 'close')
    .catch(() => undefined)
    .then(async () => {
      // Had only the connection broken, Codex would otherwise work on unseen.
      if (!leaving) await end(noteFile, note, await open(noteFile));
      return 'its socket closed';
    });
  return {
    tag: note.tag,
    stderr: '',
    gone,
    get ending() {
      return stopping || socket.readyState !== socket.OPEN;
    },
    async *lines() {
      for await (const [message] of messages) yield message.toString();
    },
    writeLine: (line) => socket.send(line),
    async stop() {
      stopping = true;
      await end(noteFile, note, socket);
      await gone;
    },
    async leave() {
      leaving = true;
      socket.terminate();
      await gone;
    },
  };
}

/** The notes of the backends that run in this process. After a reload, those that it has replaced are among them. */
const taken = new Set<string>();

/** A note that has these settings, since a reload may have given it any number, or else the first that is free. */
function noteFileFor(stateDir: string, settings: string): string {
  const own = noteFilesIn(stateDir).find((file) => !taken.has(file) && noteIn(file).settings === settings);
  if (own) return own;
  for (let number = 1; ; number++) {
    const file = join(folderIn(stateDir), `codex-${number}.json`);
    if (!taken.has(file)) return file;
  }
}

/** The Codex that one backend has, or had, running apart from the router. */
export class Detachment {
  private readonly noteFile: string;
  private readonly settingsHash: string;

  constructor(
    private readonly host: Host,
    private readonly settings: Settings,
  ) {
    const { bin, workspace, env, sandbox, approvalPolicy, detached, hideStore } = settings;
    this.settingsHash = createHash('sha256')
      .update(JSON.stringify([version, bin, workspace, env, sandbox, approvalPolicy, detached, hideStore]))
      .digest('hex');
    this.noteFile = noteFileFor(host.stateDir, this.settingsHash);
    taken.add(this.noteFile);
  }

  /** Call it once the backend has stopped. */
  release(): void {
    taken.delete(this.noteFile);
  }

  /** Ends what earlier routers have left running, except a detached Codex that is still wanted as it is. */
  async endUnwanted(): Promise<void> {
    const { noteFile, host } = this;
    if (existsSync(noteFile) && noteIn(noteFile).settings !== this.settingsHash)
      await end(noteFile, noteIn(noteFile), await open(noteFile));
    await endOrphans(
      host,
      noteFilesIn(host.stateDir).map((file) => noteIn(file).tag),
    );
  }

  /** Connects to the Codex that runs, or else starts one. */
  async connect(args: string[]): Promise<Channel> {
    const { noteFile } = this;
    if (existsSync(noteFile)) {
      const running = await open(noteFile);
      if (running) return channelOver(running, noteFile, noteIn(noteFile));
      await end(noteFile, noteIn(noteFile), undefined);
    }

    mkdirSync(folderIn(this.host.stateDir), { recursive: true, mode: 0o700 });
    rmSync(socketFor(noteFile), { force: true });
    const launch = launchOf(this.settings, [...args, '--listen', `unix://${socketFor(noteFile)}`]);
    const { child, pid, tag } = await processes.spawnDetached(this.host, launch).catch(notFound);
    const note = { pid, tag, settings: this.settingsHash };
    const giveUpAt = Date.now() + START_MS;
    while (child.exitCode === null && Date.now() < giveUpAt) {
      await sleep(POLL_MS);
      const socket = await open(noteFile);
      if (!socket) continue;
      writeFileSync(`${noteFile}.new`, JSON.stringify(note), { mode: 0o600, flush: true });
      renameSync(`${noteFile}.new`, noteFile);
      return channelOver(socket, noteFile, note);
    }
    if (child.exitCode === null) processes.kill(-note.pid);
    throw codexErrors.didNotStart(
      new Error(`it opened no socket. Run \`${this.settings.bin} app-server\` to see why.`),
    );
  }
}
