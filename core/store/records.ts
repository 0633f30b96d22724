import { randomBytes } from 'node:crypto';
import type { RecordChange, Store } from './store.js';

/** Durable JSON values by key. A write resolves once it is on disk. */
export interface Records<T> {
  get(key: string): Promise<T | undefined>;
  /** The records whose keys start with `prefix`, in the order of their keys. */
  list(prefix?: string): Promise<[key: string, value: T][]>;
  /**
   * Replaces a value atomically. `decide` is pure, and returns `undefined` to remove it.
   * With a `taskId`, or a key that starts with `<task id>/`, the record is pruned with that task.
   */
  update(
    key: string,
    decide: (value: T | undefined) => T | undefined,
    taskId?: string,
  ): Promise<T | undefined>;
  /** The same as a value, which does nothing until it is committed: by `commit`, or with a message. */
  change(key: string, decide: (value: T | undefined) => T | undefined, taskId?: string): RecordChange;
  /** Makes all of the changes, to records of any name, or none. */
  commit(changes: RecordChange[]): Promise<void>;
}

export function recordsIn<T>(store: Store, space: string): Records<T> {
  const change: Records<T>['change'] = (key, decide, taskId) => ({
    taskId,
    space,
    key,
    decide: (value) => decide(value as T | undefined),
  });
  return {
    get: (key) => store.record(space, key) as Promise<T | undefined>,
    list: (prefix = '') => store.records(space, prefix) as Promise<[string, T][]>,
    update: async (...asked) => (await store.updateRecords([change(...asked)]))[0] as T | undefined,
    change,
    async commit(changes) {
      await store.updateRecords(changes);
    },
  };
}

export async function routerIdIn(store: Store): Promise<string> {
  const records = recordsIn<string>(store, 'core');
  const fresh = randomBytes(8).toString('hex');
  return (
    (await records.get('router-id')) ?? (await records.update('router-id', (id) => id ?? fresh)) ?? fresh
  );
}
