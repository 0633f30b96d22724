import { isRecord, measureJson, type Metadata, problemsOf } from '../../../../../core/index.js';
import { Errors, Pointer } from '../../../../../core/model/typebox.js';
import { withTimeLimit } from '../../time-limit.js';
import type { Form, OutputUnit } from './parts.js';

const MAX_CHARACTERS = 64 * 1024;
const MAX_DEPTH = 64;
/** A stranger's `pattern` or `$ref` could take for ever on the wrong value, and nothing else runs meanwhile. */
const CHECK_MS = 250;
/** A mistake may quote a long key, or all the values of an `enum`. */
const QUOTED_CHARACTERS = 500;

const REFERENCES = ['$ref', '$dynamicRef', '$recursiveRef'];
const DIALECTS = /^https?:\/\/json-schema\.org\//;
const OLD_DIALECTS = /\/draft-0\d\//;

export type Validation =
  | { type: 'valid' }
  /** `why` names the fields, in words. */
  | { type: 'invalid'; why: string; errors: OutputUnit[] }
  /** The schema is broken, or takes too long. */
  | { type: 'unchecked' };

function refersOutside(node: unknown): boolean {
  if (typeof node !== 'object' || node === null) return false;
  return Object.entries(node).some(([key, value]) => {
    if (typeof value !== 'string') return refersOutside(value);
    return key === '$schema' ? !DIALECTS.test(value) : REFERENCES.includes(key) && !value.startsWith('#');
  });
}

/** Why a schema is not offered to callers, whose validators may fetch what it refers to. */
export function objectionTo(schema: unknown): string | undefined {
  if (!isRecord(schema)) return 'it is no JSON Schema object';
  const json = JSON.stringify(schema);
  if (json.length > MAX_CHARACTERS) return `it has over ${MAX_CHARACTERS} characters`;
  if (measureJson(json).depth > MAX_DEPTH) return `it is over ${MAX_DEPTH} levels deep`;
  return refersOutside(schema) ? 'it refers to another document' : undefined;
}

/** TypeBox knows the keywords of every draft, but not that those beside a `$ref` had no effect before 2019-09. */
function inItsDialect(schema: Metadata): Metadata {
  if (typeof schema.$schema !== 'string' || !OLD_DIALECTS.test(schema.$schema)) return schema;
  const bare: unknown = JSON.parse(JSON.stringify(schema), (_, node: unknown) =>
    isRecord(node) && typeof node.$ref === 'string'
      ? { $ref: node.$ref, definitions: node.definitions, $defs: node.$defs }
      : node,
  );
  return isRecord(bare) ? bare : schema;
}

/** TypeBox leaves out each `$ref` that it has followed, and the Basic output format has them. */
function withReferences(schema: Metadata, path: string): string {
  let location = '';
  let node: unknown = schema;
  for (const step of path.split('/').slice(1)) {
    const next = (): unknown => Pointer.Get(node, `/${step}`);
    while (isRecord(node) && next() === undefined && typeof node.$ref === 'string') {
      location += '/$ref';
      node = /^#(\/|$)/.test(node.$ref) ? Pointer.Get(schema, node.$ref.slice(1)) : undefined;
    }
    location += `/${step}`;
    node = node === undefined ? undefined : next();
  }
  return location;
}

const cut = (text: string): string => text.slice(0, QUOTED_CHARACTERS).toWellFormed();

function check(schema: Metadata, value: unknown): Validation {
  const [isValid, found] = Errors(schema, value);
  if (isValid) return { type: 'valid' };
  const errors = found.map(({ keyword, schemaPath, instancePath, message }) => {
    const isForbidden = keyword === 'boolean';
    return {
      keywordLocation: cut(withReferences(schema, isForbidden ? schemaPath : `${schemaPath}/${keyword}`)),
      instanceLocation: cut(instancePath),
      error: isForbidden ? 'is not allowed' : cut(message),
    };
  });
  // TypeBox stops after a few mistakes, so with many further keys it never comes to the one that lists them.
  const problems = found.every(({ keyword }) => keyword === 'boolean')
    ? found.map(({ instancePath }) => ({ path: instancePath.slice(1), message: 'is not allowed.' }))
    : problemsOf(schema, value).slice(0, errors.length);
  const why = problems.map(({ path, message }) => cut(`${path || 'the reply'} ${message}`)).join(' ');
  return { type: 'invalid', why, errors };
}

/** Checks an answer against its form. Nothing is fetched, and no code is made from the schema. */
export function validate({ schema, isOwn }: Form, value: unknown): Validation {
  if (isOwn) return check(schema, value);
  try {
    return withTimeLimit(CHECK_MS, () => check(inItsDialect(schema), value));
  } catch {
    return { type: 'unchecked' };
  }
}
