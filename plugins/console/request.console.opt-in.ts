import { expect, test } from 'vitest';
import { COUNT, escalating, runsIn } from '../../adapters/codex/app-server/asking/asking.fixture.js';
import { codexAppServer } from '../../adapters/index.js';
import { CODEX_BIN, killAppServer, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { deferred } from '../../core/control/index.js';
import { OPERATOR } from '../../core/index.js';
import { answerOf, chunk, message } from '../../core/router.fixture.js';
import { button, expectAccessible, region, rows, shown, tabTo, useBrowser } from './browser.fixture.js';
import { askingBackend, routerWithConsole } from './console.fixture.js';

const visit = useBrowser();
const CALLER = 'https://id.example#alice';

/** The console on a task of another caller, which asks. */
async function openRequest(backend, text) {
  const { router, invite } = await routerWithConsole({ backend });
  const { task } = await router.send({ message: message(text) }, { agent: 'agent', caller: CALLER });
  const page = await visit((await invite()).url);
  await rows(page).click();
  const card = region(page, 'Request');
  await card.waitFor();
  const answer = () => expect.poll(async () => answerOf(await router.getTask(task, { caller: OPERATOR })));
  return { router, task, page, card, answer };
}

test('a request names its caller, and says before the click that its Codex has ended', async () => {
  const rig = await offlineCodex({ script: escalating });
  const options = { bin: CODEX_BIN, workspace: rig.workspace, env: rig.env, approvalPolicy: 'on-request' };
  const { page, card } = await openRequest(codexAppServer(options), COUNT);
  await shown(card).toContain(`Caller ${CALLER}`);
  await button(page, 'Approve').waitFor();

  await killAppServer(rig);
  await shown(card).toContain('Approving runs nothing.');
  await expectAccessible(page);
  await button(page, 'Approve anyway').click();
  await shown(region(page, 'Timeline')).toMatch(/the agent had ended/i);
  expect(runsIn(rig.workspace)).toBe(0);
});

test('a denial that comes too late says why after its card has gone, and gives its words back', async () => {
  const { router, task, page, card, answer } = await openRequest(askingBackend(), 'approve ls');
  const held = deferred();
  await page.route('**/answer', (route) => held.resolve(route));
  await page.getByLabel('Words for the agent').fill('not in here');
  await button(page, 'Deny').click();
  const route = await held.promise;
  const parts = [{ data: { decision: 'approve' } }];
  await router.answerAsOperator({ id: task.id, inReplyTo: task.status.message.messageId, parts });
  await card.waitFor({ state: 'detached' });
  await route.continue();

  await shown(page.locator('.refused-reply')).toMatch(
    /^Your denial was not taken. The request had closed.*not in here/s,
  );
  await answer().toBe('operator approve ls');
  await expectAccessible(page);
});

test('each question is shown once, its answer outlives a reload unless it is secret, and Ctrl-Enter sends', async () => {
  const questions = [
    { id: 'colour', question: 'Which colour?', options: [{ label: 'red', description: 'like a rose' }] },
    { id: 'pin', question: 'Which PIN?', isSecret: true },
  ];
  const backend = {
    name: 'asking',
    async *run(turn) {
      const data = { type: 'question', kind: 'questions', questions };
      const { parts } = await turn.ask({ parts: [{ text: 'Which colour?\nWhich PIN?' }, { data }] });
      yield chunk(JSON.stringify(parts[0].data.answers));
    },
  };
  const { page, card, answer } = await openRequest(backend, 'go');
  const [colour, pin] = questions.map(({ question }) => card.getByLabel(question));
  await shown(card).toContain('like a rose');
  await expect.poll(() => page.getByText('Which colour?').filter({ visible: true }).count()).toBe(1);
  await tabTo(button(page, 'red'));
  await page.keyboard.press('Enter');
  await pin.fill('pin-4711');
  await expectAccessible(page);

  await page.reload();
  await expect.poll(() => colour.inputValue()).toBe('red');
  expect(await pin.inputValue()).toBe('');
  await pin.fill('pin-4711');
  await colour.press('Control+Enter');
  await answer().toBe('{"colour":"red","pin":"pin-4711"}');
  await expect
    .poll(() => page.evaluate(() => JSON.stringify(globalThis.localStorage)))
    .not.toMatch(/answer:/);
});

test('a plain question is shown once, and its answer outlives a reload and is sent by Ctrl-Enter', async () => {
  const { page, card, answer } = await openRequest(askingBackend(), 'ask');
  await expect.poll(() => page.getByText('Which colour?').filter({ visible: true }).count()).toBe(1);
  await card.getByLabel('Your answer').fill('green');
  await page.reload();
  await card.getByLabel('Your answer').press('Control+Enter');
  await answer().toBe('Painted green.');
});
