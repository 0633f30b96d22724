import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { choicesOf } from '../../../adapters/kits/agent/index.js';
import { type Backend, textOf } from '../../../core/index.js';
import { now } from './script.js';

/** Adds a line to the file that the prompt names, and answers with the time. */
export default function editingBackend({ workspace }: { workspace: string }): Backend {
  return {
    name: 'editing',
    describe: () => ({ workspace, settings: ['workspace'] }),
    async *run(turn) {
      await appendFile(join(choicesOf(turn, workspace).workspace, textOf(turn.message.parts)), 'one more\n');
      yield { artifact: { artifactId: 'time', parts: [{ text: String(now()) }] }, lastChunk: true };
    },
  };
}
