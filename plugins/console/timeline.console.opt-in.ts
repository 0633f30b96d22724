import { expect, test } from 'vitest';
import { COUNT, escalating, runsIn } from '../../adapters/codex/app-server/asking/asking.fixture.js';
import { codexAppServer } from '../../adapters/index.js';
import { commandIn } from '../../cli/cli.fixture.js';
import { CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { deferred } from '../../core/control/index.js';
import { aborted, echoBackend, limitedBackend, message } from '../../core/router.fixture.js';
import { approvalRules } from '../index.js';
import {
  button,
  expectAccessible,
  PHONE,
  region,
  rows,
  shown,
  stateOn,
  tab,
  tabTo,
  useBrowser,
} from './browser.fixture.js';
import { routerWithConsole } from './console.fixture.js';

const visit = useBrowser();

const codexOn = ({ workspace, env }) => ({
  backend: codexAppServer({
    bin: CODEX_BIN,
    workspace,
    env,
    sandbox: 'read-only',
    approvalPolicy: 'on-request',
  }),
});

async function openTask({ invite }) {
  const page = await visit((await invite()).url);
  await rows(page).click();
  return page;
}

/** The first line of each step, without its times. */
const titlesOn = (page) =>
  expect.poll(async () =>
    (await region(page, 'Timeline').locator('.step-title').allInnerTexts()).map((title) =>
      title.replace(/ at .*$/, '').trim(),
    ),
  );

test("the real Codex's commands have their state, output and decider, live and in `tasks show`", async () => {
  const rig = await offlineCodex({ script: escalating });
  const plugins = [approvalRules({ allow: ['ls'], deny: ['git push'] })];
  const started = await routerWithConsole(codexOn(rig), { plugins });
  const prompt = message('! ls missing ; git push ; echo ran >> count');
  const { task } = await started.router.send({ message: prompt }, { agent: 'agent', caller: 'alice' });
  const page = await openTask(started);
  const byRules = [
    'Queued',
    'Began work',
    'Approved by the rule "ls"',
    expect.stringMatching(/^Command Failed exit status [12]$/),
    'Denied by the rule "git push"',
    'Command Denied, not run',
  ];
  await titlesOn(page).toEqual([...byRules, 'Asked for approval', 'Command Waits for approval']);
  await shown(page.locator('.task > header')).toContain('alice asked agent');
  await tabTo(button(page, 'Timeline'));
  await page.keyboard.press('Enter');
  await shown(page.locator(':focus')).toMatch(/^Timeline/);
  await tabTo(region(page, 'Timeline').getByText('Output', { exact: true }));
  await page.keyboard.press('Enter');
  await shown(region(page, 'Timeline')).toContain('No such file');
  await expectAccessible(page);

  await page.getByLabel('Words for the agent').fill('Not today.');
  await button(page, 'Deny').click();
  await titlesOn(page).toEqual([
    ...byRules,
    'Denied by the operator',
    'Command Denied, not run',
    'Completed',
  ]);
  await shown(region(page, 'Timeline')).toContain('Not today.');
  expect(runsIn(rig.workspace)).toBe(0);
  await expectAccessible(page);

  const { run } = commandIn(rig.root, { A2A_ROUTER_STATE_DIR: started.stateDir });
  const { stdout } = await run(['tasks', 'show', task.id]);
  expect(/── Activity\n(.*?)\n\n/s.exec(stdout)[1].split('\n')).toEqual(
    [
      /^\S+Z approval granted by the rule "ls": /,
      /^exit status [12]: .*ls missing/,
      /^\S+Z approval refused by the rule "git push": /,
      /^denied: .*git push/,
      /^\S+Z approval refused by the operator: /,
      /^denied: .*echo ran/,
    ].map((line) => expect.stringMatching(line)),
  );

  await page.getByRole('link', { name: 'Conversation', exact: true }).click();
  await shown(page.getByRole('list', { name: 'Conversation' })).toContain('ls missing');
});

test('an open page follows a restart, and shows that an approval after it ran nothing', async () => {
  // The model asks again once it is told of the late decision.
  const rig = await offlineCodex({
    script: (request, reply) => escalating({ ...request, prompt: COUNT }, reply),
  });
  const first = await routerWithConsole(codexOn(rig));
  await first.send(COUNT);
  const page = await openTask(first);
  await titlesOn(page).toEqual(['Queued', 'Began work', 'Asked for approval', 'Command Waits for approval']);

  await first.router.stop();
  await (await routerWithConsole(codexOn(rig), { stateDir: first.stateDir })).invite();
  await button(page, 'Approve anyway').click();
  await button(page, 'Show the request').click();
  await shown(region(page, 'Timeline')).toContain('It was not carried out, since the agent had ended.');
  expect(runsIn(rig.workspace)).toBe(0);

  await button(page, 'Approve').click();
  await titlesOn(page).toEqual([
    'Queued',
    'Began work',
    'Approved by the operator',
    'Command Not run',
    'Approved by the operator',
    'Command Completed exit status 0',
    'Completed',
  ]);
  expect(runsIn(rig.workspace)).toBe(1);
});

test("steering reaches the real Codex, and a canceled task's command is not said to run", async () => {
  // After its command has begun, the model never says another word.
  const script = ({ prompts, toolOutputs }) =>
    prompts.length === 1 && toolOutputs.length === 0 ? 'default' : deferred().promise;
  const rig = await offlineCodex({ script });
  const started = await routerWithConsole(codexOn(rig));
  const { id } = await started.submit('$ sleep 600');
  const page = await openTask(started);
  await titlesOn(page).toContain('Command Running');
  await started.submit('Hurry.', { taskId: id });
  await shown(region(page, 'Timeline')).toMatch(/Steering message Delivered\s+Hurry\./);
  await button(page, 'Cancel task').click();
  await button(page, 'Yes, cancel it').click();
  await shown(stateOn(page)).toBe('Canceled');
  const text = await region(page, 'Timeline').innerText();
  expect(text).toMatch(/sleep 600.*Hurry.*Asked to cancel.*Canceled/s);
  expect(text).not.toMatch(/Running|Completed/);
});

test('a command claims no result while its router is away, nor after that', async () => {
  const backend = {
    name: 'endless',
    async *run({ signal }) {
      yield { activity: { kind: 'command', id: 'c', command: 'make', state: 'running' } };
      await aborted(signal);
      signal.throwIfAborted();
    },
  };
  const first = await routerWithConsole({ backend });
  await first.submit('go');
  const page = await openTask(first);
  await titlesOn(page).toEqual(['Queued', 'Began work', 'Command Running']);
  await first.router.stop();
  await titlesOn(page).toContain('Command End not reported');
  await (await routerWithConsole({ backend }, { stateDir: first.stateDir })).invite();
  await shown(stateOn(page)).toBe('Failed');
  await shown(region(page, 'Timeline').locator('.badge')).toBe('End not reported');
});

test('a parked task says until when', async () => {
  const resetsAt = new Date(Date.now() + 3_600_000);
  const started = await routerWithConsole({ backend: limitedBackend(resetsAt), onLimit: 'wait' });
  const { id } = await started.submit('work');
  const page = await openTask(started);
  const times = page.locator('.task > header [role=status] time, .step-title time');
  await expect.poll(() => times.count()).toBe(2);
  const { resumeAt } = (await started.get(id)).metadata;
  expect(await times.evaluateAll((all) => all.map(({ dateTime }) => dateTime))).toEqual([resumeAt, resumeAt]);
  await shown(stateOn(page)).toBe('Parked');
  await expectAccessible(page);

  await page.getByRole('link', { name: 'Conversation', exact: true }).click();
  await shown(page.locator('.exchange footer')).toMatch(/^Parked\s+until /);
  await tab(page, 'Agents').click();
  await shown(region(page, 'agent')).toMatch(/Latest task Parked/);
});

test("on a phone a step's time stands beside its title, and a decision at once has no second time", async () => {
  const backend = {
    name: 'ruled',
    async *run() {
      yield { activity: { kind: 'approval', id: 'a', summary: 'Run make?', state: 'refused' } };
      yield { activity: { kind: 'command', id: 'c', command: 'ls', state: 'completed' } };
    },
  };
  const started = await routerWithConsole({ backend });
  await started.send('go');
  const page = await openTask(started);
  await page.setViewportSize(PHONE);
  const steps = page.locator('.step');
  await shown(steps.locator('.step-title').nth(2)).toBe('Denied');
  const [title, time] = await Promise.all(
    ['.step-title', 'time'].map((part) => steps.nth(3).locator(part).boundingBox()),
  );
  expect(Math.abs(time.y - title.y)).toBeLessThan(8);
});

test('a cancel that comes too late says why', async () => {
  const backend = echoBackend();
  const started = await routerWithConsole({ backend });
  await started.submit('hold');
  const page = await openTask(started);
  const held = deferred();
  await page.route('**/cancel', (route) => held.resolve(route));
  await button(page, 'Cancel task').click();
  await button(page, 'Yes, cancel it').click();
  const route = await held.promise;
  backend.release('hold');
  await shown(stateOn(page)).toBe('Completed');
  await route.continue();
  await shown(page.getByRole('alert')).toBe('The task was not canceled. The task is already completed.');
});
