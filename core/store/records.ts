import { randomBytes } from 'node:crypto';
import type { Records } from '../api/records.js';
import type { Store } from './contract.js';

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
    async update(key, decide, taskId) {
      const [value] = await store.updateRecords([change(key, decide, taskId)]);
      if (taskId === undefined || (await store.task(taskId))) return value as T | undefined;
      // The task was pruned before its record was there, and no later prune would remove that.
      await store.updateRecords([change(key, () => undefined)]);
      return undefined;
    },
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
