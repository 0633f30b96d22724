/** Questions as forms, by A2A's Structured Input extension. */
export { areWanted, BAGGAGE_KEY, type Form, isInputPart, isUsedBy, URI } from './parts.js';
