import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { offlineCodex } from '../../../conformance/codex/codex.fixture.js';
import { serveOn } from '../app-server/codex.fixture.js';
import { resetTimeIn } from './limits.js';

const FAILED_AT = new Date(2027, 0, 2, 9, 30, 15);

test.each([
  ['or try again at 11:46 PM.', new Date(2027, 0, 2, 23, 47)],
  ['Try again at 12:05 PM.', new Date(2027, 0, 2, 12, 6)],
  ['or try again at Jan 21st, 2027 12:19 AM.', new Date(2027, 0, 21, 0, 20)],
  ['Please try again in 11.054s.', new Date(2027, 0, 2, 9, 30, 26, 54)],
  ['Please try again in 1h6m0s.', new Date(2027, 0, 2, 10, 36, 15)],
  ['Please try again in 20ms.', new Date(2027, 0, 2, 9, 30, 15, 20)],
  ['Try again in 35 seconds.', new Date(2027, 0, 2, 9, 30, 50)],
  ['Try again later.', undefined],
  ['try again at 99:99 PM', undefined],
  ['try again in 1.2.3s', undefined],
])('the reset time in "%s"', (message, expected) => {
  expect(resetTimeIn(message, FAILED_AT)).toEqual(expected);
});

/** A made-up ChatGPT login, and a service on loopback that tells its quota. */
async function loggedIn(usedPercent) {
  const window = (used, seconds) => ({
    used_percent: used,
    limit_window_seconds: seconds,
    reset_after_seconds: 1,
    reset_at: 1_800_000_000,
  });
  const limit = {
    allowed: true,
    limit_reached: false,
    primary_window: window(usedPercent, 18_000),
    secondary_window: window(7, 604_800),
  };
  const service = createServer(({ url }, response) => {
    response.statusCode = url.endsWith('/usage') ? 200 : 404;
    response.end(JSON.stringify({ plan_type: 'plus', rate_limit: limit }));
  }).listen(0, '127.0.0.1');
  await once(service, 'listening');
  onTestFinished(() => void service.close());

  const rig = await offlineCodex();
  await rig.writeHome({ modelUrl: `http://127.0.0.1:${service.address().port}` });
  const claims = {
    exp: 4e9,
    'https://api.openai.com/auth': { chatgpt_plan_type: 'plus', chatgpt_account_id: 'made-up' },
  };
  const token = `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.x`;
  const tokens = { id_token: token, access_token: token, refresh_token: 'made-up', account_id: 'made-up' };
  writeFileSync(
    join(rig.home, 'auth.json'),
    JSON.stringify({ auth_mode: 'chatgpt', tokens, last_refresh: new Date() }),
  );
  return rig;
}

const quotaOn = async (rig) =>
  (await (await serveOn(rig)).router.check('agent')).find(({ id }) => id === 'codex_quota');

test("the check shows what is left of the account's quota, and warns if that is nothing", async () => {
  expect(await quotaOn(await loggedIn(42))).toMatchObject({
    warning: false,
    message:
      "Codex's account has 58% of its 5-hour limit left until 2027-01-15T08:00:00.000Z, and 93% of its 7-day limit left until 2027-01-15T08:00:00.000Z.",
  });
  expect(await quotaOn(await loggedIn(100))).toMatchObject({ ok: true, warning: true });
  expect((await quotaOn(await offlineCodex())).message).toContain('tells no quota');
});
