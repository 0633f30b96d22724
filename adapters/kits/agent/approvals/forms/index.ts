/** Questions as forms, by A2A's Structured Input extension. */
export { bare, readAnswer, type Undecided, valueFor } from './answers.js';
export {
  areWanted,
  BAGGAGE_KEY,
  type Form,
  inputPart,
  isErrorPart,
  isInputPart,
  isSchemaPart,
  isUsedBy,
  schemaPart,
  tagOf,
  URI,
} from './parts.js';
export { formFor } from './schemas.js';
export { objectionTo, validate } from './validation.js';
export { addTo, areOfferedBy } from './view.js';
