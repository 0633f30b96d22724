/** For a backend that ends some of an agent's processes while the agent runs on. */
export {
  endProcesses,
  endTagged,
  kill,
  processClock,
  processIds,
  procFile,
  TAG_VARIABLE,
  type Tagged,
  taggedProcesses,
} from './leftovers.js';
export { spawnDetached } from './agent-process.js';
