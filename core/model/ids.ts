import { randomUUID } from 'node:crypto';

/** A UUID of version 7. New ones sort last, so a commit touches few pages of an index. */
export function newId(): string {
  const time = Date.now().toString(16).padStart(12, '0');
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}
