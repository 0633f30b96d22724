import { expect, test } from 'vitest';
import { button, region, rows, shown, tab, useBrowser } from './browser.fixture.js';
import { routerWithConsole } from './console.fixture.js';

const visit = useBrowser();

const markup = (field) => `<img src=x onerror=alert(1)><i id="planted">${field}</i>`;

test('markup in every text field is shown as text', async () => {
  const used = new Set();
  const marked = (field) => used.add(field) && markup(field);
  const backend = {
    name: marked('backend'),
    describe: () => ({ description: marked('description'), facts: { [marked('fact')]: marked('value') } }),
    check: async () => [{ id: 'c', ok: false, message: marked('finding') }],
    async *run(turn) {
      yield { status: { message: marked('status') }, usage: { [marked('usage')]: 1 } };
      yield {
        activity: {
          kind: 'command',
          id: 'c',
          command: marked('run'),
          state: 'failed',
          output: marked('output'),
        },
      };
      const changes = [{ path: marked('path'), kind: { type: 'update' }, diff: marked('change') }];
      const data = {
        type: 'approval',
        code: 'c',
        command: marked('command'),
        changes,
        reason: marked('reason'),
      };
      await turn.ask({ parts: [{ text: marked('request') }, { data }] });
      const questions = [{ id: 'q', question: marked('question'), options: [{ label: marked('option') }] }];
      await turn.ask({
        parts: [{ text: marked('asks') }, { data: { type: 'question', kind: 'questions', questions } }],
      });
      const parts = [
        { text: marked('answer'), mediaType: 'text/html' },
        { text: marked('diff'), mediaType: 'text/x-diff' },
        { url: `javascript:${marked('url')}` },
        { raw: btoa('<svg onload=alert(1)>'), mediaType: 'image/svg+xml', filename: marked('file') },
      ];
      yield { artifact: { artifactId: 'a', name: marked('name'), parts }, lastChunk: true };
      yield { status: { state: 'TASK_STATE_FAILED', message: marked('failure') } };
    },
  };
  const { send, invite } = await routerWithConsole({ backend });
  await send(marked('prompt'), { contextId: marked('context') });
  const page = await visit((await invite()).url);
  let seen = '';
  const look = async (field) => {
    await shown(page.locator('body')).toContain(markup(field));
    seen += await page.locator('body').innerText();
    expect(await page.locator('main :is(img, i, svg, script, a:not([href^="#/"]))').count()).toBe(0);
  };

  await rows(page).click();
  await look('command');
  await page.getByLabel('Words for the agent').fill(marked('words'));
  await button(page, 'Deny').click();
  await button(page, 'Show the request').click();
  await look('option');
  await button(page, markup('option')).click();
  await button(page, 'Answer').click();
  await look('failure');
  for (const summary of await page.locator('summary').all()) await summary.click();
  await look('words');
  await tab(page, 'Agents').click();
  await look('finding');
  expect([...used].filter((field) => !seen.includes(markup(field)))).toEqual([]);
  expect(used.size).toBe(26);
});

test('controls, invisible and direction-changing characters are named in commands and diffs', async () => {
  const tricky = 'a\u202eb\u2066c\u200bd\u001be\rf\u00a0g\u{e0041}h';
  const named = 'aU+202EbU+2066cU+200BdU+001BeU+000DfU+00A0gU+E0041h';
  const backend = {
    name: 'tricky',
    async *run(turn) {
      yield {
        status: { message: tricky },
        activity: { kind: 'command', id: 'c', command: tricky, state: 'running' },
      };
      const parts = [{ text: `+${tricky}\n`, mediaType: 'text/x-diff' }];
      yield { artifact: { artifactId: 'diff', parts }, lastChunk: true };
      await turn.ask({ parts: [{ data: { type: 'approval', code: 'c', command: tricky, cwd: tricky } }] });
    },
  };
  const { send, invite } = await routerWithConsole({ backend });
  await send(tricky);
  const page = await visit((await invite()).url);
  await rows(page).click();
  for (const name of ['Request', 'Timeline', 'Diff']) await shown(region(page, name)).toContain(named);
  expect(await page.locator('body').textContent()).not.toMatch(/(?!\n)[\p{Cc}\p{Bidi_Control}]/u);
});
