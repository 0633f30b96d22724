import { isDeepStrictEqual } from 'node:util';
import { isRecord, type Metadata, type Part, textOf } from '../../../core/index.js';
import { forms } from '../../kits/agent/index.js';

/**
 * Whoever wrote a form checks its answers. So a peer judges those to its own form, and the router those to one that it
 * has made for the question of a router behind.
 */

/** As the value of a form's only text field, these would turn a refusal into an answer. */
const REFUSALS = ['deny', 'no', 'cancel'];
const HINT_CHARACTERS = 1000;

/** What goes to the peer for an answer. */
export interface Outgoing {
  type: 'outgoing';
  parts: Part[];
  /** Why it is not the form's input, for the caller if the peer asks for that again. */
  hint?: string;
}

/** What is known of a reply's sender. */
export interface Sender {
  wantsForms: boolean;
  /** The reply cannot be meant for an earlier question, so it may be given the form's id. */
  isSure: boolean;
}

/** A schema part that is the same as the router would make is not kept, so that only those who ask see it. */
function ownSchemaParts(question: Part[]): Part[] {
  const made = forms.formFor(question);
  const isMade = (part: Part): boolean =>
    made !== undefined && forms.tagOf(part)?.id === made.id && isDeepStrictEqual(part.data, made.schema);
  return question.filter((part) => forms.isSchemaPart(part) && !isMade(part));
}

function objectionTo([first, second]: Part[]): string | undefined {
  return second ? 'it has more than one schema' : first && forms.objectionTo(first.data);
}

function asPlainData({ metadata = {}, ...part }: Part): Part {
  const others = Object.entries(metadata).filter(([key]) => key !== forms.URI);
  return { ...part, mediaType: undefined, metadata: Object.fromEntries(others) };
}

/** A peer's question as the caller gets it, and what the router has to say of it. */
export function shownQuestion(question: Part[]): { parts: Part[]; note?: string } {
  const own = ownSchemaParts(question);
  const parts = question.filter((part) => !forms.isSchemaPart(part) || own.includes(part));
  const objection = objectionTo(own);
  if (objection === undefined) return { parts };
  return {
    parts: parts.map((part) => (own.includes(part) ? asPlainData(part) : part)),
    note: `The peer's form is shown as plain data, since ${objection}.`,
  };
}

/** Whether both questions ask for the same input, by a form of the peer's. */
export function isSameForm(a: Part[], b: Part[]): boolean {
  return isDeepStrictEqual(ownSchemaParts(a), ownSchemaParts(b));
}

/** What names a question's request, however often it is repeated. */
export function requestIdOf(question: Part[]): unknown {
  const [own] = ownSchemaParts(question);
  return own ? forms.tagOf(own)?.id : forms.formFor(question)?.id;
}

function fieldsOf({ schema }: forms.Form): Metadata {
  return isRecord(schema.properties) ? schema.properties : {};
}

function isFreeText(field: unknown): boolean {
  if (!isRecord(field)) return true;
  return !Array.isArray(field.enum) && !['boolean', 'integer', 'number'].some((type) => type === field.type);
}

/** What mere words give a form: the value of its only field, or of the only one that it requires. */
function valueOfWords(form: forms.Form, text: string): unknown {
  const required = new Set<unknown>([form.schema.required].flat());
  const all = Object.entries(fieldsOf(form));
  const needed = all.filter(([name]) => required.has(name));
  const fields = needed.length === 1 && !isFreeText(needed[0]?.[1]) ? needed : all;
  if (fields.length > 1 && !text.startsWith('{')) return undefined;
  if (REFUSALS.includes(forms.bare(text)) && isFreeText(fields[0]?.[1] ?? form.schema)) return undefined;
  return forms.valueFor({ ...form.schema, properties: Object.fromEntries(fields) }, text);
}

/** It quotes nothing of the reply, which may be private. */
function hintFor(form: forms.Form, why = ''): string {
  const names = Object.keys(fieldsOf(form)).join(', ').slice(0, HINT_CHARACTERS).toWellFormed();
  const wanted = names === '' ? 'JSON that fits it' : `a JSON object of its fields: ${names}`;
  return `Your reply did not fill in the peer's form${why ? `: ${why}` : '.'} Reply with ${wanted}.`;
}

/** Marks the input in a reply that has none, since a peer need not look for it. */
function filledIn(schemaPart: Part, reply: Part[], { wantsForms, isSure }: Sender): Outgoing {
  const id = forms.tagOf(schemaPart)?.id;
  const schema = isRecord(schemaPart.data) ? schemaPart.data : {};
  const form = { id: typeof id === 'string' ? id : undefined, schema };
  const unchanged = (hint?: string): Outgoing => ({ type: 'outgoing', parts: reply, hint });
  const [data, otherData] = reply.filter((part) => part.data !== undefined);
  const text = textOf(reply).trim();
  // A caller that knows forms means its text as text, such as a question about the form.
  if (otherData || (!data && (wantsForms || text === ''))) return unchanged();

  const value = data ? data.data : valueOfWords(form, text);
  if (value === undefined) return unchanged(hintFor(form));
  const result = forms.objectionTo(schema) === undefined ? forms.validate(form, value) : undefined;
  if (result?.type === 'invalid') return unchanged(hintFor(form, result.why));
  // JSON that cannot be checked here is left to the peer. Mere words must leave no doubt.
  const isJson = data !== undefined || (text.startsWith('{') && isRecord(value));
  const isClear = result?.type === 'valid' && isSure;
  if (!isJson && !isClear) return unchanged(hintFor(form));

  const input = forms.inputPart(value, isSure ? form.id : undefined);
  const marked = { ...data, ...input, metadata: { ...data?.metadata, ...input.metadata } };
  return { type: 'outgoing', parts: [...reply.filter((part) => part !== data), marked] };
}

/** A caller's reply as the peer gets it, or why the question is shown again instead. */
export function answerForPeer(question: Part[], reply: Part[], sender: Sender): Outgoing | forms.Undecided {
  const [own, another] = ownSchemaParts(question);
  if (own && !another && !reply.some(forms.isInputPart)) return filledIn(own, reply, sender);
  const made = own ? undefined : forms.formFor(question);
  const read = made && forms.readAnswer(made, reply, sender.wantsForms);
  return read?.type === 'undecided' ? read : { type: 'outgoing', parts: reply };
}
