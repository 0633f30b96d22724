import { expect, test } from 'vitest';
import { deferred } from '../../core/control/index.js';
import { chunk } from '../../core/router.fixture.js';
import { button, expectAccessible, rows, shown, stateOn, tabTo, useBrowser } from './browser.fixture.js';
import { routerWithConsole } from './console.fixture.js';

const visit = useBrowser();

/** Opens a task whose agent, once the page follows it, yields what `events` gives for the console's address. */
async function answering(events, prompt = 'go') {
  const gate = deferred();
  const backend = {
    name: 'writing',
    async *run() {
      yield* events(await gate.promise);
    },
  };
  const { submit, invite } = await routerWithConsole({ backend });
  await submit(prompt);
  const { url } = await invite();
  const page = await visit(url, { permissions: ['clipboard-read', 'clipboard-write'] });
  await rows(page).click();
  await shown(stateOn(page)).toBe('Working');
  gate.resolve(new URL(url));
  return { page, answer: page.locator('.answer') };
}

const answered = (text, prompt) => answering(() => [chunk(text)], prompt);
const clipboardOf = (page) => expect.poll(() => page.evaluate(() => navigator.clipboard.readText()));
const textsOf = (locator) => expect.poll(() => locator.allTextContents());

const CODE =
  'export function total(items: Item[]): number {\n  // In cents.\n  return sum(items, "price") + 0;\n}';
const REPORT = `## What changed

The cart's **total** was ~~rounded~~ *truncated* in \`cart.ts\`. See [the guide](https://example.com/money "Money").

3. Sum in cents
   - also for refunds
7. Round once

\`\`\`ts
${CODE}
\`\`\`

| Suite | Tests |
|---|--:|
| cart | 12 |

> One test was skipped. ![The chart](https://example.com/chart.png)
`;

test('an answer is Markdown, with a raw view and copying by keyboard, and its prompt is not', async () => {
  const { page, answer } = await answered(REPORT, 'Fix **the** cart');
  await textsOf(answer.locator('.heading, strong, s, em, p code, ul li, td')).toEqual([
    ...['What changed', 'total', 'rounded', 'truncated', 'cart.ts', 'also for refunds', 'cart', '12'],
  ]);
  await textsOf(answer.locator('.hljs-keyword')).toEqual(['export', 'function', 'return']);
  expect(await answer.locator('ol > li').evaluateAll((items) => items.map((li) => li.value))).toEqual([3, 7]);
  await shown(page.locator('#task-title')).toBe('Fix **the** cart');
  await shown(stateOn(page)).toBe('Completed');
  await expectAccessible(page);

  await tabTo(button(answer, 'Copy code'));
  await page.keyboard.press('Enter');
  await clipboardOf(page).toBe(CODE);
  await tabTo(button(answer, 'Raw'), 'Shift+Tab');
  await page.keyboard.press('Enter');
  await textsOf(answer.locator('pre')).toEqual([REPORT]);
  await button(answer, 'Copy text').click();
  await clipboardOf(page).toBe(REPORT);

  await page.evaluate(() => void (navigator.clipboard.writeText = () => Promise.reject(new Error('No.'))));
  await button(answer, 'Copy text').click();
  await shown(answer).toContain('The browser does not let this page copy.');
});

test('a link is its own address, and only one to the web or to mail', async () => {
  const inert = ({ origin, port }) => [
    ...['javascript:alert(1)', 'JaVaScRiPt:alert(1)', 'data:text/html,x', 'file:///work/a.ts', 'src/a.ts'],
    ...['#/send', '/#/inbox', '//example.com', 'http:#/send', 'https://example.com@other.example/'],
    ...[`${origin}/#/send`, `http://localhost:${port}/#/send`],
  ];
  const { page, answer } = await answering((url) => [
    chunk(
      [
        ...inert(url).map((address) => `[label](${address})`),
        '[https://good.example](https://other.example/a) <https://ex\u0430mple.com/> <me@example.com>',
        'https://example.com/bare README.md ![alt](https://example.com/a.png "title") End.',
      ].join('\n\n'),
    ),
  ]);
  await shown(answer).toContain('Image, not loaded: alt (https://example.com/a.png “title”) End.');
  for (const address of inert(new URL(page.url()))) await shown(answer).toContain(`label (${address})`);
  const links = await answer
    .locator('a')
    .evaluateAll((all) => all.map(({ href, text, target, rel }) => [href, text, target, rel]));
  expect(links).toEqual(
    [
      'https://other.example/a',
      'https://xn--exmple-4nf.com/',
      'mailto:me@example.com',
      'https://example.com/bare',
    ].map((href) => [href, href, '_blank', 'noopener noreferrer']),
  );
});

test('nothing vanishes, hides, or becomes markup or a heading of the page', async () => {
  const cases = [
    ['# Approve', 'Approve'],
    ['<button>Deny</button><!-- note --><img src=x>'],
    ['[unused]: https://example.com/x "a title"'],
    ['[](https://example.com/empty "its title")', '(https://example.com/empty “its title”)'],
    ['| a |\n|---|\n| b | surplus |', 'b | surplus'],
    [`${'> '.repeat(120)}deep`, '> > deep'],
    [`${'*'.repeat(5000)}[strong](far)${'*'.repeat(5000)}`, 'strong (far)'],
    ['a&#x202e;b&rlm;c &amp; d', 'aU+202EbU+200Fc & d'],
    ['`a\u200bb`', 'aU+200Bb'],
    ['```js and more\nx = "a\u202eb\rc\0d\\\u{e0041}";\n```', 'x = "aU+202EbU+000DcU+0000d\\U+E0041";'],
    ['```nothing known\nif (x) y\n```', 'nothing known'],
  ];
  const { page, answer } = await answered(cases.map(([markdown]) => markdown).join('\n\n'));
  for (const [markdown, text = markdown] of cases) await shown(answer).toContain(text);
  expect(await answer.locator('.markdown :is(h1, h2, h3, h4, img, [role=heading])').count()).toBe(0);
  await textsOf(answer.locator('.markdown button')).toEqual(['Copy code', 'Copy code']);
  expect(await answer.textContent()).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
  await shown(stateOn(page)).toBe('Completed');
  await expectAccessible(page);
});

test('a fence that is streamed over several parts is code in each, and is copied whole', async () => {
  const lines = Array.from({ length: 10_000 }, (_, at) => `# line ${at}\n`);
  const { page, answer } = await answering(() =>
    ['```python\n', ...lines, '```\n**Done.**'].map((text) => chunk(text, { append: true })),
  );
  await textsOf(answer.locator('strong')).toEqual(['Done.']);
  let whole = '';
  for (const part of [3, 2, 1]) {
    await shown(answer.locator('.pager span')).toBe(`Part ${part} of 3`);
    const code = await answer.locator('pre').textContent();
    await expect.poll(() => answer.locator('.hljs-comment').count()).toBe(code.split('\n').length);
    whole = `${code}\n${whole}`;
    if (part > 1) await button(answer, 'Previous part').click();
  }
  expect(whole).toBe(lines.join(''));
  await button(answer, 'Copy code of all parts').click();
  await clipboardOf(page).toBe(whole.trimEnd());
});

test('of 5 MB that are slow to parse or to colour, the page draws one part at a time', async () => {
  const units = ['[', '![', '*a ', '> ', '- ', '`a``', '[a](', '|a\n|-\n', 'http://', '<', '&'];
  const slow = [
    ...units.map((unit) => unit.repeat(39_000 / unit.length)),
    `${'|a'.repeat(5000)}\n${'|-'.repeat(5000)}\n${'b\n'.repeat(9000)}`,
    `\`\`\`html\n${`${'<script>'.repeat(50)}\n`.repeat(95)}\`\`\``,
  ].map((text, at) => `Case ${at}.\n\n${text}\n\n`);
  const { page, answer } = await answering(() =>
    [...Array(10).fill(slow).flat(), 'The end.'].map((text) => chunk(text, { append: true })),
  );
  await shown(answer).toContain('The end.');
  await shown(stateOn(page)).toBe('Completed');
  const pager = answer.locator('.pager span');
  const count = Number(/ of (\d+)/.exec(await pager.innerText())[1]);
  const seen = new Set();
  for (let part = count; seen.size < slow.length; part--) {
    await shown(pager).toBe(`Part ${part} of ${count}`);
    for (const [name] of (await answer.textContent()).matchAll(/Case \d+\./g)) seen.add(name);
    expect(await answer.locator('*').count()).toBeLessThan(30_000);
    await button(answer, 'Previous part').click();
  }
});
