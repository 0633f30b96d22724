// Stands in for a command-line coding agent. It reads its prompt from stdin as one line of JSON, asks to run each
// line of it that starts with "$ ", and then says how many it ran. The prompt "wait" keeps it busy for ten minutes.
import { spawnSync } from 'node:child_process';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const input = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const read = async () => JSON.parse((await input.next()).value);
const tell = (line) => console.log(JSON.stringify(line));

const prompt = await read();
if (prompt === 'wait') await sleep(600_000);
let count = 0;
for (const [, command] of prompt.matchAll(/^\$ (.*)/gm)) {
  tell({ ask: command });
  if (!(await read())) continue;
  const { status, stdout, stderr } = spawnSync(command, { shell: true, encoding: 'utf8' });
  tell({ exitCode: status ?? 1, output: stdout + stderr });
  count++;
}
tell({ say: `Commands run: ${count}` });
process.stdin.destroy();
