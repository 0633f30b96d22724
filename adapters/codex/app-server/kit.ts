/** What any backend that runs a coding agent as a child process can share with this one. `acp` is built on it. */
export { codexErrors } from './errors.js';
export {
  endLeftovers,
  endProcesses,
  kill,
  processClock,
  TAG_VARIABLE,
  type Tagged,
  taggedProcesses,
} from './leftovers.js';
export { removeLeftMountPoints, watchMountPoints } from './mount-points.js';
export { NOTE_ON_LOST_HISTORY } from './open-thread.js';
export { choicesOf, isFolder } from './turn-choices.js';
