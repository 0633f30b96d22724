import { createHash } from 'node:crypto';
import { mkdtemp, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const SOCKET = 'router.sock';

/** macOS holds 104 bytes of a socket's path and Linux 108; Node cuts off the rest without a word. */
const MAX_PATH_BYTES = 100;

export function socketIn(stateDir: string): string {
  return join(stateDir, SOCKET);
}

/** Calls `use` with an address of the folder's private socket. The address is good until `use` has resolved. */
export async function withSocketAddress<T>(
  stateDir: string,
  use: (address: string) => Promise<T>,
): Promise<T> {
  if (process.platform === 'win32') {
    return use(
      `\\\\.\\pipe\\a2a-router-${createHash('sha256').update(stateDir.toLowerCase()).digest('hex')}`,
    );
  }
  if (Buffer.byteLength(socketIn(stateDir)) <= MAX_PATH_BYTES) return use(socketIn(stateDir));

  const shortcut = await mkdtemp(join(tmpdir(), 'a2a-'));
  try {
    await symlink(stateDir, join(shortcut, 's'));
    return await use(socketIn(join(shortcut, 's')));
  } finally {
    await rm(shortcut, { recursive: true });
  }
}
