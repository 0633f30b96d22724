import { expect, test } from 'vitest';
import { button, expectAccessible, region, rows, shown, useBrowser } from './browser.fixture.js';
import { reviewing } from './changes.fixture.js';

const visit = useBrowser();

const code = (lines) => `seq ${lines} | sed 's/.*/export const value& = compute("item", &);/'`;

/** Opens the task that `work` makes, and prints how long its first coloured lines took. */
async function open(work, script = '') {
  const { send, invite } = await reviewing(script);
  await send(work);
  const page = await visit((await invite()).url);
  await page.setViewportSize({ width: 1280, height: 1200 });
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  await rows(page).waitFor();
  const began = performance.now();
  await rows(page).click();
  await page
    .locator('.diff-title')
    .first()
    .evaluate((title) => title.scrollIntoView());
  await page.locator('.diff-row').first().waitFor();
  const { metrics } = await devtools.send('Performance.getMetrics');
  const busy = metrics.find(({ name }) => name === 'TaskDuration').value * 1000;
  console.log(
    `First view after ${Math.round(performance.now() - began)} ms, with ${Math.round(busy)} ms of the page's CPU.`,
  );
  return page;
}

const elementsOn = (page) => page.evaluate(() => document.querySelectorAll('*').length);

test('of 300 files only those in view are drawn, and the list leads to the last', async () => {
  const page = await open(
    "sed -i '0~3s/compute/derive/' src/*",
    `mkdir src; for n in $(seq 100 399); do ${code(60)} > src/f$n.ts; done; git add .; git commit -qm src`,
  );
  await shown(region(page, 'Changes')).toContain('300 files changed +6,000 −6,000');
  expect(await page.locator('.diff-row').count()).toBeLessThan(500);
  await page.getByRole('list', { name: 'Changed files' }).getByText('src/f399.ts').click();
  await shown(page.locator('.diff-file').last().locator('.added .line').last()).toBe(
    'export const value60 = derive("item", 60);',
  );
  expect(await page.locator('.diff-row').count()).toBeLessThan(1000);
});

test("a file's title sticks to the very top, with no line above it", async () => {
  const page = await open(`${code(200)} > long.ts`);
  await page.locator('.diff-row').last().scrollIntoViewIfNeeded();
  const [title, pane] = await Promise.all(
    ['.diff-title', '.task'].map((part) => page.locator(part).boundingBox()),
  );
  expect(title.y).toBeCloseTo(pane.y, 0);
});

test('a file of 200,000 lines comes in parts, each drawn where the reader comes', async () => {
  const page = await open(`${code(200_000)} > huge.ts`);
  expect(await elementsOn(page)).toBeLessThan(10_000);
  await shown(page.locator('.diff-note')).toBe('The file goes on in the next part.');
  for (let part = 1; part < 5; part++) await button(page, 'Next part').click();
  await page.locator('.diff-chunk').last().scrollIntoViewIfNeeded();
  await shown(page.locator('.diff-row .line').last()).toContain('value200000 ');
});

test('a line of 10 MB says how much of it is not yet shown', async () => {
  const page = await open("head -c 10000000 /dev/zero | tr '\\0' x > bundle.js");
  await button(page, 'Show more of this line (9,998,000 characters left)').click();
  await button(page, 'Show more of this line (9,798,000 characters left)').waitFor();
  await expectAccessible(page);
});

test('of 5,000 files, 500 are listed at a time', async () => {
  const page = await open('mkdir many; for n in $(seq 5000); do echo $n > many/$n; done');
  await button(page, 'Show more files (4,500 left)').click();
  await expect.poll(() => page.locator('.diff-file').count()).toBe(1000);
});

test('hidden characters and bytes that are not UTF-8 cost no elements until they are in view', async () => {
  const page = await open(String.raw`yes "$(printf 'd\351j\340 vu\r')" | head -n 100000 > latin.txt`);
  await shown(page.locator('.added .line').first()).toBe('d\\xE9j\\xE0 vuU+000D');
  expect(await elementsOn(page)).toBeLessThan(10_000);
});
