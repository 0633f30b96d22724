import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';

function findChromium() {
  const { CHROMIUM_BIN, PATH = '' } = process.env;
  const onPath = PATH.split(delimiter).flatMap((folder) =>
    ['chromium', 'chromium-browser'].map((name) => join(folder, name)),
  );
  const found = (CHROMIUM_BIN ? [CHROMIUM_BIN] : onPath).find((path) => existsSync(path));
  if (!found)
    throw new Error('These tests need Chromium. Put `chromium` on PATH, or its path in CHROMIUM_BIN.');
  return found;
}

/** Starts Chromium for a test file. A page fails its test if it throws, breaks its policy or calls another origin. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await chromium.launch({
      executablePath: findChromium(),
      args: ['--disable-gpu', '--disable-quic'],
    });
  });
  afterAll(() => browser?.close());

  return async function visit(url, options = {}) {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
    const faults = [];
    context.on('weberror', (thrown) => faults.push(thrown.error().message));
    context.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
    context.on(
      'request',
      (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()),
    );
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    const page = await context.newPage();
    await page.goto(url);
    return page;
  };
}

export const button = (page, name) => page.getByRole('button', { name, exact: true });
export const region = (page, name) => page.getByRole('region', { name, exact: true });
export const rows = (page) => page.getByRole('list', { name: 'Tasks' }).locator('.row');
export const tab = (page, name) => page.getByRole('navigation').getByRole('link', { name });
export const stateOn = (page) => page.locator('.task header .badge');

/** What the locator's elements show, polled. */
export const shown = (locator) => expect.poll(async () => (await locator.allInnerTexts()).join('\n'));

/** Presses `key` until the locator's element has the keyboard's focus. */
export async function tabTo(locator, key = 'Tab') {
  await locator.waitFor();
  for (let presses = 0; presses < 80; presses++) {
    if (await locator.evaluate((element) => element.matches(':focus-visible'))) return;
    await locator.page().keyboard.press(key);
  }
  throw new Error(`${key} does not reach ${locator}`);
}

export const PHONE = { width: 390, height: 844 };

async function violationsOn(page) {
  // To preload is to copy the style sheet into markup, which the page's policy forbids. Only rules for sound and
  // for a locked orientation need it.
  const { violations } = await page.evaluate(() => globalThis.axe.run({ preload: false }));
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id}: ${html}\n${failureSummary}`),
  );
}

/** What makes the page, or a whole pane of it, scroll sideways. A box of code or a table may scroll by itself. */
const overflowOn = (page) =>
  page
    .locator('html, main, main > :not(h1), .split > *, .rows, .task')
    .evaluateAll((panes) =>
      panes
        .filter((pane) => pane.scrollWidth > pane.clientWidth)
        .map((pane) => `${pane.cloneNode().outerHTML} is ${pane.scrollWidth} px wide in ${pane.clientWidth}`),
    );

/**
 * Checks what the page shows now with axe, in light and dark, and then at phone width, where nothing may overflow.
 * Wait for the view first. It leaves the page light, and as wide as it was.
 */
export async function expectAccessible(page) {
  const size = page.viewportSize();
  if (!(await page.evaluate(() => 'axe' in globalThis))) await page.evaluate(axe.source);
  for (const colorScheme of ['dark', 'light']) {
    await page.emulateMedia({ colorScheme });
    expect(await violationsOn(page), `in ${colorScheme}`).toEqual([]);
  }
  await page.setViewportSize(PHONE);
  await expect.poll(() => overflowOn(page)).toEqual([]);
  expect(await violationsOn(page), 'at phone width').toEqual([]);
  await page.setViewportSize(size);
}

/** The value that the locator's element has for a CSS property. */
export const styleOf = (locator, name) =>
  locator.evaluate((element, name) => globalThis.getComputedStyle(element).getPropertyValue(name), name);
