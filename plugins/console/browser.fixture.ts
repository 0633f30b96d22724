import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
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
    const page = await context.newPage();
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
    page.on(
      'request',
      (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()),
    );
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

export const button = (page, name) => page.getByRole('button', { name, exact: true });
export const region = (page, name) => page.getByRole('region', { name, exact: true });
export const rows = (page) => page.getByRole('list', { name: 'Tasks' }).getByRole('link');
export const tab = (page, name) => page.getByRole('navigation').getByRole('link', { name });
export const stateOn = (page) => page.locator('.task header .badge');

/** What the locator's elements show, polled. */
export const shown = (locator) => expect.poll(async () => (await locator.allInnerTexts()).join('\n'));
