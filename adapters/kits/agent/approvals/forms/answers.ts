import { isRecord, type Metadata, type Part } from '../../../../../core/index.js';
import { errorPart, type Form, isInputPart, tagOf } from './parts.js';
import { validate } from './validation.js';

/** A reply's data, which fits its form. */
export interface Input {
  type: 'input';
  value: unknown;
  /** It came with the form's id. */
  isNamed: boolean;
  /** The reply's other parts. */
  rest: Part[];
}

/** The reply decides nothing, and the request is shown again under this note. */
export interface Undecided {
  type: 'undecided';
  note: string;
  /** The part of type `validation_error`. */
  errors?: Part;
}

export const undecided = (note: string, errors?: Part): Undecided => ({ type: 'undecided', note, errors });

export const FOR_ANOTHER_REQUEST = 'That reply is for another request. This one is open:';

/** Without the quotes, the capitals and the full stop that people and models put around a word. */
export function bare(text: string): string {
  return text.length > 100
    ? text.trim().toLowerCase()
    : text.toLowerCase().replace(/^[\s"'`*]+|[\s"'`*.!]+$/g, '');
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** What a plain reply gives a form: a JSON object, or the value of its only field. */
export function valueFor(schema: Metadata, text: string, data?: unknown): unknown {
  const value = data ?? parsed(text);
  if (isRecord(value)) return value;
  const as = (field: unknown): unknown => {
    const type = isRecord(field) ? field.type : undefined;
    if (type === 'string') return data ?? text;
    return type === 'boolean' && /^(yes|no)$/.test(bare(text)) ? bare(text) === 'yes' : value;
  };
  const [only, other] = Object.entries(isRecord(schema.properties) ? schema.properties : {});
  return only && !other ? { [only[0]]: as(only[1]) } : as(schema);
}

/** Why a value is no answer to the form, if it is none. */
export function misfitOf(form: Form, value: unknown): Undecided | undefined {
  const result = validate(form, value);
  if (result.type === 'valid') return undefined;
  return result.type === 'invalid'
    ? undecided(`That does not fit: ${result.why}`, errorPart(result.errors))
    : undecided('That reply was not taken: the form is broken, or takes too long to check against it.');
}

/**
 * Reads a reply by the extension's rules. `undefined` means that it is a plain one: it has no data, or its sender
 * knows nothing of forms.
 */
export function readAnswer(form: Form, parts: Part[], wantsForms: boolean): Input | Undecided | undefined {
  if (!wantsForms && !parts.some(tagOf)) return undefined;
  const tagged = parts.filter(isInputPart);
  const [part, other] = tagged.length > 0 ? tagged : parts.filter(({ data }) => data !== undefined);
  if (!part) return undefined;
  if (other || part.data === undefined || (tagOf(part) && !isInputPart(part)))
    return undecided('That reply was not taken. Give the answer in one data part.');

  // Protobuf and Go write an id that is not set as empty.
  const id = tagOf(part)?.id ?? '';
  if (id !== '' && id !== form.id) return undecided(FOR_ANOTHER_REQUEST);
  const rest = parts.filter((one) => one !== part);
  return misfitOf(form, part.data) ?? { type: 'input', value: part.data, isNamed: id !== '', rest };
}
