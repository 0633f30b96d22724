import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { http } from '../../adapters/a2a-inbound/inbound.fixture.js';
import { ledgerHome } from '../../cli/commands/reload.fixture.js';
import { button, expectAccessible, rows, shown, stateOn, tab, useBrowser } from './browser.fixture.js';

const visit = useBrowser();

const status = (page) => shown(page.getByRole('banner').locator('.badge'));
const titles = (page) => shown(rows(page).locator('.title'));

/** A router process with one task, and a tab that shows it. */
async function open() {
  const rig = ledgerHome();
  const agents = { a: rig.agent('a') };
  rig.write(agents);
  const router = await rig.start();
  await router.client.send('first');
  const link = async () => (await rig.run(['console'])).stdout.trim();
  const url = await link();
  const page = await visit(url);
  await titles(page).toBe('first');
  return { rig, agents, router, link, url, page };
}

async function end({ child, exited }, signal) {
  child.kill(signal);
  await exited;
}

/** Another program on the console's port. It answers every call as if it went well, and notes it. */
async function takePort(url) {
  const calls = [];
  const server = createServer(async (request, response) => {
    const body = (await request.toArray()).join('');
    calls.push({ path: request.url, authorization: request.headers.authorization, body });
    response.end(JSON.stringify({ challenge: 'made up', token: 'made up', agents: [], waiting: 7 }));
  });
  const release = () => new Promise((closed) => server.close(closed).closeAllConnections());
  onTestFinished(release);
  await once(server.listen(Number(new URL(url).port), '127.0.0.1'), 'listening');
  return { calls, release };
}

test('an open tab reconnects after a stop and after kill -9, and what was typed stays', async () => {
  const { rig, page, ...first } = await open();
  await tab(page, 'Send').click();
  await page.getByLabel('Message').fill('typed before');

  await rig.run(['stop']);
  await first.router.exited;
  await shown(page.getByRole('banner').getByRole('alert')).toMatch(/does not answer.*a2a-router start/s);
  await expect.poll(() => page.title()).toBe('(offline) a2a-router');
  await expectAccessible(page);
  const second = await rig.start();
  await status(page).toBe('Live');

  await end(second, 'SIGKILL');
  await status(page).toBe('Offline');
  await rig.start();
  await status(page).toBe('Live');
  await button(page, 'Send').click();
  await rig.began('a: typed before');
});

test('an open task goes on over reloads: of an agent, of the console, and one that is refused', async () => {
  const { rig, agents, router, page } = await open();
  await router.client.submit('hold');
  await rows(page).filter({ hasText: 'hold' }).click();
  await shown(stateOn(page)).toBe('Working');

  const changed = { use: 'console', onlySameUser: false };
  const busy = { use: 'mcp-outbound', agents: ['a'], port: Number(new URL(page.url()).port) };
  const reloads = [
    [{ ...agents, b: rig.agent('b') }, [], 0],
    [agents, [changed], 0],
    [agents, [{ use: 'console' }, busy], 2],
  ];
  for (const [at, [newAgents, plugins, exitStatus]] of reloads.entries()) {
    rig.write(newAgents, plugins);
    expect((await rig.run(['reload'])).status).toBe(exitStatus);
    const { id } = await router.client.send(`after reload ${at}`, { tenant: 'a' });
    await page.locator(`.row[href*="${id}"]`).waitFor();
  }
  rig.release('hold');
  await shown(stateOn(page)).toBe('Completed');
});

test('a Ctrl-click and a middle click open a task in a tab with the session, which a used link does not give', async () => {
  const { page, url } = await open();
  for (const how of [{ modifiers: ['ControlOrMeta'] }, { button: 'middle' }]) {
    const [other] = await Promise.all([page.context().waitForEvent('page'), rows(page).click(how)]);
    await shown(stateOn(other)).toBe('Completed');
    await other.close();
  }
  expect(page.url()).not.toMatch(/ticket|task=/);

  const outsider = await visit(url);
  await shown(outsider.getByRole('alert')).toMatch(/has been used.*a2a-router console/s);
  await expectAccessible(outsider);
  await outsider.reload();
  await shown(outsider.getByRole('alert')).toMatch(/no session.*a2a-router console/s);
});

test('a program that has the port meanwhile is not believed, and is sent nothing that the router takes', async () => {
  const { rig, router, url, page } = await open();
  await tab(page, 'Send').click();
  await page.getByLabel('Message').fill('my own words');
  await end(router, 'SIGKILL');
  await status(page).toBe('Offline');
  const { calls, release } = await takePort(url);
  await expect.poll(() => calls.map(({ path }) => path)).toContain('/api/session');
  await button(page, 'Send').click();
  await shown(page.getByRole('main').getByRole('alert')).toContain('The router did not answer.');
  expect(await page.title()).toBe('(offline) a2a-router');
  expect(JSON.stringify(calls)).not.toMatch(/my own words|publicKey/);

  await release();
  await rig.start();
  await status(page).toBe('Live');
  const signed = calls.find(({ path }) => path === '/api/session/token');
  expect((await http(new URL(signed.path, url).href, { body: signed.body })).status).toBe(401);
});

test('if the port is taken at the start, the router says so, ends the sessions and gives links on another', async () => {
  const { rig, router, url, link } = await open();
  await end(router, 'SIGTERM');
  await takePort(url);
  const next = await rig.start();
  const { port } = new URL(url);
  await expect.poll(() => next.stderr).toMatch(new RegExp(`port ${port} .*in use.*sessions have ended`));
  const fresh = await link();
  expect(new URL(fresh).port).not.toBe(port);
  await titles(await visit(fresh)).toBe('first');
});

test.each(['runs', 'is down'])(
  '`console --sign-out` ends every session while the router %s',
  async (when) => {
    const { rig, agents, router, url, link, page } = await open();
    // With a fixed port, the old tab meets the next console.
    rig.write(agents, [{ use: 'console', port: Number(new URL(url).port) }]);
    await (when === 'runs' ? rig.run(['reload']) : end(router, 'SIGKILL'));
    expect(await rig.run(['console', '--sign-out'])).toMatchObject({
      status: 0,
      stdout: "The console's sessions have ended.\n",
    });
    if (when === 'is down') await rig.start();
    const fresh = await link();
    await shown(page.locator('.notice')).toMatch(/^This session has ended.*a2a-router console/s);
    expect(await rows(page).count()).toBe(0);
    await expectAccessible(page);

    await page.evaluate((href) => (globalThis.location.href = href), fresh);
    await rows(page).waitFor();
  },
);
