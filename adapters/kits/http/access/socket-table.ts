import { open } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { endianness } from 'node:os';
import ipaddr from 'ipaddr.js';
import { hasCode } from '../../../../core/index.js';

/** A row of Linux's table: the socket's own address and its peer's, its state, its user and its inode. */
const ROW = /: (\w+:\w+ \w+:\w+) (\w\w) \S+ \S+ \S+ +(\d+) +\S+ (\d+)/g;
/** ESTABLISHED, and FIN_WAIT1 and FIN_WAIT2 for one that has only finished sending. */
const CONNECTED = ['01', '04', '05'];

const CHUNK_BYTES = 128 * 1024;
/** The kernel gives at most a page for each buffer, and goes on to the next one only if it could fill this one. */
const BUFFER_BYTES = 2048;
/** The table changes while it is read, and a row may then be passed over. */
const SCANS = 3;

/** The other end of a connection. */
export interface Peer {
  uid: number;
  inode: string;
}

interface Lookup {
  /** How the socket's row may begin. An IPv6 socket with an IPv4 peer is listed with mapped addresses. */
  keys: string[];
  scansLeft: number;
  resolve(peer: Peer | undefined): void;
  reject(error: unknown): void;
}

function hexOf(address: ipaddr.IPv4 | ipaddr.IPv6, port: number): string {
  const bytes = Buffer.from(address.toByteArray());
  if (endianness() === 'LE') bytes.swap32();
  return `${bytes.toString('hex')}:${port.toString(16).padStart(4, '0')}`.toUpperCase();
}

function spellingsOf(text: string, port: number): string[] {
  const address = ipaddr.process(text);
  const forms = address instanceof ipaddr.IPv4 ? [address, address.toIPv4MappedAddress()] : [address];
  return forms.map((form) => hexOf(form, port));
}

/** Yields whole lines, some hundreds at a time. A kernel without IPv6 has no table for it. */
async function* linesIn(table: string): AsyncGenerator<string> {
  const file = await open(table).catch((error: unknown) => {
    if (!hasCode(error, 'ENOENT')) throw error;
  });
  if (!file) return;
  const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
  const buffers = Array.from({ length: CHUNK_BYTES / BUFFER_BYTES }, (_, at) =>
    chunk.subarray(at * BUFFER_BYTES, (at + 1) * BUFFER_BYTES),
  );
  try {
    let begun = '';
    for (;;) {
      const { bytesRead } = await file.readv(buffers);
      if (bytesRead === 0) return;
      const text = begun + chunk.toString('latin1', 0, bytesRead);
      const end = text.lastIndexOf('\n') + 1;
      begun = text.slice(end);
      yield text.slice(0, end);
    }
  } finally {
    await file.close();
  }
}

/** Answers each lookup as its row comes by, and takes it out of the set. */
async function scan(unanswered: Set<Lookup>): Promise<void> {
  const byKey = new Map([...unanswered].flatMap((lookup) => lookup.keys.map((key) => [key, lookup])));
  const needsIPv4 = [...unanswered].some(({ keys }) => keys.length > 1);
  for (const table of needsIPv4 ? ['/proc/net/tcp', '/proc/net/tcp6'] : ['/proc/net/tcp6']) {
    for await (const lines of linesIn(table)) {
      for (const [, key = '', state = '', uid, inode = '0'] of lines.matchAll(ROW)) {
        const lookup = byKey.get(key);
        if (!lookup) continue;
        // A socket that its program has closed has no inode, and is listed as root's whoever made it.
        lookup.resolve(inode !== '0' && CONNECTED.includes(state) ? { uid: Number(uid), inode } : undefined);
        unanswered.delete(lookup);
        if (unanswered.size === 0) return;
      }
    }
  }
}

/** A scan takes milliseconds, so one runs at a time, for all the connections that came during the last. */
const waiting: Lookup[] = [];
let isScanning = false;

async function scanWhileWanted(): Promise<void> {
  isScanning = true;
  while (waiting.length > 0) {
    const unanswered = new Set(waiting.splice(0));
    try {
      await scan(unanswered);
      for (const lookup of unanswered) {
        if (--lookup.scansLeft > 0) waiting.push(lookup);
        else lookup.resolve(undefined);
      }
    } catch (error) {
      for (const lookup of unanswered) lookup.reject(error);
    }
  }
  isScanning = false;
}

/** The other end of this socket, if that is open and the system lists it. */
export function peerOf(socket: Socket): Promise<Peer | undefined> {
  const { remoteAddress, remotePort, localAddress, localPort } = socket;
  if (!remoteAddress || !remotePort || !localAddress || !localPort) return Promise.resolve(undefined);
  const ours = spellingsOf(localAddress, localPort);
  const keys = spellingsOf(remoteAddress, remotePort).map((theirs, at) => `${theirs} ${ours[at] ?? ''}`);
  return new Promise((resolve, reject) => {
    waiting.push({ keys, scansLeft: SCANS, resolve, reject });
    if (!isScanning) void scanWhileWanted();
  });
}
