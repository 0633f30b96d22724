import { onTestFinished } from 'vitest';

/** Has the router's own code take its branches for another system until the test ends. All that it runs is still Linux's. */
export function pretendPlatform(value) {
  const real = Object.getOwnPropertyDescriptor(process, 'platform');
  Object.defineProperty(process, 'platform', { ...real, value });
  const restore = () => void Object.defineProperty(process, 'platform', real);
  onTestFinished(restore);
  return restore;
}
