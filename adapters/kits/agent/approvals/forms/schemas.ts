import { isRecord, type Metadata, type Part } from '../../../../../core/index.js';
import type { Form } from './parts.js';

/** One thing that a question asks for, as text. */
interface Field {
  name: string;
  schema: Metadata;
}

const textIn = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);
const listIn = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

function objectOf(properties: Metadata, required: string[]): Metadata {
  return { type: 'object', properties, required, additionalProperties: false };
}

function approvalSchema(code: string, approver: unknown): Metadata {
  const description =
    approver === 'operator' ? 'Only the operator can approve this.' : 'To approve allows it once.';
  const properties = {
    decision: { type: 'string', title: 'Decision', description, enum: ['approve', 'deny'] },
    reason: { type: 'string', title: 'Reason', description: 'Words for the agent.' },
    // A client that sends no `id` can name the request by this.
    code: { type: 'string', const: code },
  };
  return objectOf(properties, ['decision']);
}

/** An option is a label, or has one. Other words are an answer too, unless the question rules them out. */
function fieldOf(name: string, question: Metadata): Field {
  const options = listIn(question.options).map((option) => (isRecord(option) ? option : { label: option }));
  const labels = options.flatMap(({ label }) => textIn(label) ?? []);
  const meanings = options.flatMap(({ label, description }) =>
    typeof label === 'string' && typeof description === 'string' ? `${label}: ${description}` : [],
  );
  const schema = {
    type: 'string',
    title: textIn(question.question) ?? textIn(question.title) ?? 'Answer',
    minLength: 1,
    ...(meanings.length > 0 && { description: meanings.join('\n') }),
    ...(labels.length > 0 && { [question.isOther === false ? 'enum' : 'examples']: labels }),
    ...(question.isSecret === true && { writeOnly: true }),
  };
  return { name, schema };
}

/** Questions that are asked in passing have no ids, and may be in the text alone. */
export function fieldsOf(questions: unknown): Field[] {
  const all = listIn(questions).filter(isRecord);
  if (all.length <= 1) return [fieldOf(textIn(all[0]?.id) ?? 'answer', all[0] ?? {})];
  return all.map((question, at) => fieldOf(textIn(question.id) ?? `answer${at + 1}`, question));
}

/** The form for the data part of an `Asker`'s question. That may have come through a peer, with anything in it. */
export function formOf(data: unknown): Form | undefined {
  if (!isRecord(data)) return undefined;
  const { type, kind, code: id, approver, questions, schema } = data;
  if (typeof id !== 'string' || !/^[\da-f]{6}$/.test(id)) return undefined;
  if (type === 'approval') return { id, schema: approvalSchema(id, approver), isOwn: true };
  if (type !== 'question') return undefined;
  if (kind === 'form') return isRecord(schema) ? { id, schema: { ...schema, type: 'object' } } : undefined;
  if (kind !== 'questions' && kind !== 'remark') return undefined;
  const properties = Object.fromEntries(fieldsOf(questions).map((field) => [field.name, field.schema]));
  return { id, schema: objectOf(properties, Object.keys(properties)) };
}

/** The form for a question's parts, if an `Asker` has made them. */
export function formFor(parts: Part[]): Form | undefined {
  for (const { data } of parts) {
    const form = formOf(data);
    if (form) return form;
  }
  return undefined;
}
