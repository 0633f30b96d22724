import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { echoBackend, tempFolder } from '../../core/router.fixture.js';
import { routerWithConsole, trade } from './console.fixture.js';
import { commandIn, launch, MAIN } from '../../cli/cli.fixture.js';

/** A home with a running router of this config, and a "browser" that writes down its link. */
async function running(plugins = []) {
  const home = tempFolder();
  writeFileSync(join(home, 'idle.mjs'), "export default () => ({ name: 'idle', *run() {} });");
  const config = { agents: { idle: { backend: { use: './idle.mjs' } } }, plugins };
  writeFileSync(join(home, 'a2a-router.config.json'), JSON.stringify(config));
  const [BROWSER, opened] = [join(home, 'browser'), join(home, 'opened')];
  writeFileSync(BROWSER, `#!/bin/sh\necho "$1" >> ${opened}\n`, { mode: 0o755 });
  const command = commandIn(home, { BROWSER });
  await command.start();
  return {
    ...command,
    opened: () => (existsSync(opened) ? readFileSync(opened, 'utf8') : ''),
    inTerminal: (args) =>
      launch('script', ['-qec', `'${process.execPath}' '${MAIN}' ${args}`, '/dev/null'], {
        cwd: home,
        env: { HOME: home, BROWSER },
      }).exited,
  };
}

test('any config has the console, and only a terminal without --no-open gets a browser', async () => {
  const { run, inTerminal, opened } = await running();
  const piped = await run(['console']);
  expect(piped).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+\/#ticket=\S+\n$/),
  });
  expect((await trade(piped.stdout.trim())).status).toBe(200);
  expect((await inTerminal('console --no-open')).stdout).toContain('#ticket=');

  const [url] = /http:\S+/.exec((await inTerminal('console')).stdout);
  await expect.poll(opened).toBe(`${url}\n`);
});

test('with no config, there is a link for each default router that runs', async () => {
  const home = tempFolder();
  const { run } = commandIn(home);
  expect(await run(['console'])).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringMatching(/No router runs on .*inbound or .*outbound.*a2a-router start/),
  });

  const stateDirs = [];
  for (const name of ['inbound', 'outbound']) {
    const stateDir = join(home, '.local/state/a2a-router', name);
    await routerWithConsole({ backend: echoBackend() }, { stateDir });
    stateDirs.push(stateDir);
    const { consoles } = JSON.parse((await run(['console', '--json'])).stdout);
    expect(consoles.map((found) => found.stateDir)).toEqual(stateDirs);
    for (const { url } of consoles) expect((await trade(url)).status).toBe(200);
  }
});

test('a config can turn the console off', async () => {
  const { run } = await running([{ use: 'console', enabled: false }]);
  expect(await run(['console'])).toMatchObject({ status: 2, stderr: expect.stringMatching(/^CONSOLE_OFF/) });
});
