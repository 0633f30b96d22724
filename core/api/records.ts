/** Replaces one of a plugin's own JSON values. `decide` is pure and does not throw; `undefined` removes the value. */
export interface RecordChange {
  space: string;
  key: string;
  decide: (value: unknown) => unknown;
  /** The task that the record is pruned with, if its key does not say so. */
  taskId?: string;
}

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
