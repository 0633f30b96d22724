import { expect, test } from 'vitest';
import { proxyFor } from './proxy.js';

const HTTPS_PROXY = 'http://proxy.test:3128';
const chosen = (url, env) => proxyFor(new URL(url), env)?.origin;

test.each([
  ['https://a.test', '', true],
  ['https://a.test', '*', false],
  ['https://a.test', 'b.test, A.TEST', false],
  ['https://x.a.test', 'a.test', false],
  ['https://a.test', '.a.test', false],
  ['https://x.a.test.', '*.a.test', false],
  ['https://extra.test', 'a.test,,', true],
  ['https://a.test', 'a.test:443', false],
  ['https://a.test:8443', 'a.test:443', true],
  ['https://192.0.2.7', '192.0.2.7', false],
  ['https://192.0.2.7', '2.7', true],
  ['https://192.0.2.7', '192.0.2.0/24', false],
  ['https://192.0.2.7', '198.51.100.0/24,192.0.2.0/99,2001:db8::/32', true],
  ['https://[2001:db8::1]', '2001:db8::/32', false],
  ['https://[2001:db8::1]', '2001:DB8:0::1', false],
  ['https://[2001:db8::1]:8443', '[2001:db8::1]:8443', false],
  ['https://localhost', '', false],
  ['https://127.0.0.2:8443', '', false],
  ['https://[::1]', '', false],
  ['http://a.test', '', false],
])('%s with NO_PROXY=%j goes through the proxy: %s', (url, NO_PROXY, isProxied) => {
  expect(chosen(url, { HTTPS_PROXY, NO_PROXY })).toBe(isProxied ? HTTPS_PROXY : undefined);
});

test('the lower-case names come first unless they are empty, and the scheme may be left out', () => {
  expect(chosen('https://a.test', { HTTPS_PROXY, https_proxy: 'other.test:8' })).toBe('http://other.test:8');
  expect(chosen('https://a.test', { HTTPS_PROXY, https_proxy: '' })).toBe(HTTPS_PROXY);
  expect(chosen('https://a.test', { HTTPS_PROXY, no_proxy: 'a.test', NO_PROXY: 'b.test' })).toBeUndefined();
  expect(chosen('https://a.test', { HTTP_PROXY: HTTPS_PROXY })).toBeUndefined();
});

test.each(['socks5://me:hush@proxy.test', 'http://me:hush@'])('%s is refused, and not quoted', (value) => {
  expect(() => chosen('https://a.test', { HTTPS_PROXY: value })).toThrow(
    /^HTTPS_PROXY is no http or https URL$/,
  );
});
