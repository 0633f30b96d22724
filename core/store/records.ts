import { randomBytes } from 'node:crypto';
import type { Store } from './store.js';

/** Durable JSON values by key. A write resolves once it is on disk. */
export interface Records<T> {
  get(key: string): Promise<T | undefined>;
  /** The records whose keys start with `prefix`, in the order of their keys. */
  list(prefix?: string): Promise<[key: string, value: T][]>;
  /** Replaces a value atomically. `decide` is pure, and returns `undefined` to remove it. */
  update(key: string, decide: (value: T | undefined) => T | undefined): Promise<T | undefined>;
}

export function recordsIn<T>(store: Store, space: string): Records<T> {
  return {
    get: (key) => store.record(space, key) as Promise<T | undefined>,
    list: (prefix = '') => store.records(space, prefix) as Promise<[string, T][]>,
    update: (key, decide) =>
      store.updateRecord(space, key, (value) => decide(value as T | undefined)) as Promise<T | undefined>,
  };
}

export async function routerIdIn(store: Store): Promise<string> {
  const records = recordsIn<string>(store, 'core');
  const fresh = randomBytes(8).toString('hex');
  return (
    (await records.get('router-id')) ?? (await records.update('router-id', (id) => id ?? fresh)) ?? fresh
  );
}
