import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../../../core/router.fixture.js';
import { commandIn, launch, MAIN } from '../../cli.fixture.js';

const CONFIG = `
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
async function* run({ message: { parts }, signal }) {
  while (parts[0].text === 'hold' && !existsSync('go')) await sleep(20, undefined, { signal });
  yield { artifact: { artifactId: 'reply', parts } };
}
export default {
  agents: { echo: { backend: { name: 'echo', run } } },
  plugins: [{ use: 'a2a-inbound', port: 0, agents: ['echo'] }],
};`;

async function running() {
  const home = tempFolder();
  writeFileSync(join(home, 'a2a-router.config.mjs'), CONFIG);
  const cli = commandIn(home);
  const { url, client } = await cli.start();
  const env = { HOME: home, MAIN, URL: url };
  const shell = (line, input) =>
    launch('sh', ['-c', `send() { node "$MAIN" send "$@"; }; ${line}`], { env, cwd: home, input });
  return { ...cli, home, client, shell };
}

const LINES = [
  ['echo log | send echo Explain this', 'Explain this\n\nlog\n'],
  ['echo log | send "$URL" Explain', 'Explain\n\nlog\n'],
  ['echo log >file; send echo Explain <file', 'Explain\n\nlog\n'],
  ['(sleep 1; echo one; sleep 6; echo two) | send echo Explain', 'Explain\n\none\ntwo\n'],
  ['(sleep 7; echo log) | send echo Explain -', 'Explain\n\nlog\n'],
  ['echo log | send echo -', 'log\n'],
  ['true | send echo Explain', 'Explain\n'],
  ['send echo Explain </dev/null', 'Explain\n'],
  ['send echo Explain <&-', 'Explain\n'],
];

// Several of these wait for longer than `send` does, so they all run at once.
test('what is piped in is added, however it comes, and a silent stdin does not hold the message back', async () => {
  const { shell, run } = await running();
  const silent = run(['send', 'echo', 'Explain'], { input: null });
  const results = await Promise.all(LINES.map(async ([line]) => ({ line, ...(await shell(line).exited) })));
  expect(results).toEqual(
    LINES.map(([line, stdout]) => ({
      line,
      status: 0,
      stdout,
      stderr: expect.not.stringContaining('stdin'),
    })),
  );
  expect(await silent).toMatchObject({
    status: 0,
    stdout: 'Explain\n',
    stderr: expect.stringContaining('goes without it'),
  });
});

test('input that comes after the message has gone is told, also by the exit status', async () => {
  const { begin, home } = await running();
  const sending = begin(['send', 'echo', 'hold'], { input: null });
  await expect.poll(() => sending.stderr).toContain('goes without it');
  sending.child.stdin.write('log');
  await expect.poll(() => sending.stderr).toContain('was NOT sent');
  writeFileSync(join(home, 'go'), '');
  expect(await sending.exited).toMatchObject({ status: 5, stdout: 'hold\n' });
});

test('endless input is refused, and input that is not UTF-8 is pointed out', async () => {
  const { shell, client } = await running();
  expect(await shell('yes | send echo Explain').exited).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^REQUEST_TOO_LARGE/),
  });
  expect((await client.list()).totalSize).toBe(0);
  expect(await shell('send echo Explain', Buffer.from('café', 'latin1')).exited).toMatchObject({
    stdout: 'Explain\n\ncaf\uFFFD\n',
    stderr: expect.stringContaining('not UTF-8'),
  });
});
