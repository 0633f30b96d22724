import type { Check } from '../check.js';
import type { Session } from '../session.js';
import type { Binding } from '../wire/client.js';

export const JSON_BINDINGS: Binding[] = ['JSONRPC', 'HTTP+JSON'];

export interface BindingCheck extends Check<Session> {
  /** `first` is for behaviour that costs turns and does not depend on the binding. @default every binding */
  on?: Binding[] | 'first';
}
