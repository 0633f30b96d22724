import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from '../../../core/index.js';

/** A detached Codex outlives its router on purpose, so `stop` has to end it. */
export const stopDetached: Command = {
  name: 'stop-detached',
  description: 'end each Codex that a router has left running',
  async run({ clients, note }) {
    for (const { stateDir } of await clients()) {
      // Loading the backend takes several times as long as the rest of `stop`.
      if (!existsSync(join(stateDir, 'detached'))) continue;
      const { endDetachedCodex } = await import('./index.js');
      if ((await endDetachedCodex(stateDir)) > 0) note('Ended the detached Codex.');
    }
  },
};
