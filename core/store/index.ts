/** `a2a-router/store`: what a plugin needs to keep a router's tasks elsewhere. */
export type { RecordChange } from '../api/records.js';
export { type HandOver, handOver } from '../control/stored-tasks.js';
export type { ContextRecord, LogEntry, TaskRecord } from '../log/records.js';
export { advance, type Command, failure, hasHadTurn } from '../log/state-machine.js';
export { finishedSteering } from '../log/steering.js';
export {
  type AdmissionFacts,
  type AdmissionQuery,
  type Change,
  type ContextFilter,
  type Job,
  type LocalRouter,
  MAX_LISTING_BYTES,
  type Queue,
  type Receipt,
  type Sharing,
  type Storage,
  type Store,
  type StoredItem,
  type TaskCursor,
  type TaskFilter,
} from './contract.js';
export { type StorageCheck, storageChecks } from './contract-test.js';
export { PAGE_CHARACTERS, rowsOf } from './entry-rows.js';
export { Indexer, type SearchIndex, type TaskWords } from './search/indexer.js';
export { changesWords, searchWords } from './search/words.js';
export { Watchers } from './watchers.js';
