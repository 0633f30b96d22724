import { closest, distance } from 'fastest-levenshtein';
import type { Static, TObject, TSchema } from 'typebox';
import type { TLocalizedValidationError } from 'typebox/error';
import { Compile, Errors, Pointer } from './typebox.js';

/** One mistake in a value: where it is, and what would be right. */
export interface Problem {
  /** Such as `agents.codex.concurrency` or `message.parts[0]`; empty for the whole value. */
  path: string;
  message: string;
}

export function joinPath(parent: string, child: string): string {
  return parent && child && !child.startsWith('[') ? `${parent}.${child}` : parent + child;
}

/** The same problems as seen from the value that holds them at `parent`. */
export function problemsUnder(parent: string, problems: Problem[]): Problem[] {
  return problems.map(({ path, message }) => ({ path: joinPath(parent, path), message }));
}

/** Names the likely intended word, or else all of them. */
export function suggest(word: string, known: string[]): string {
  if (known.length === 0) return 'Remove it.';
  const nearest = closest(word, known);
  return distance(word, nearest) <= Math.max(2, word.length / 3)
    ? `Did you mean "${nearest}"?`
    : `Use one of: ${known.join(', ')}.`;
}

function explain(schema: TSchema, error: TLocalizedValidationError): Problem[] {
  const keys = Pointer.Fragments(error.instancePath).map((key) => (/^\d+$/.test(key) ? `[${key}]` : key));
  const path = keys.reduce(joinPath, '');
  switch (error.keyword) {
    case 'required':
      return error.params.requiredProperties.map((key) => ({
        path: joinPath(path, key),
        message: 'is required.',
      }));
    case 'additionalProperties': {
      const { properties, additionalProperties } = (Pointer.Get(schema, error.schemaPath.slice(1)) ??
        {}) as Partial<TObject> & { additionalProperties?: unknown };
      // Where further keys are allowed, the problems of their values are reported by themselves.
      if (additionalProperties) return [];
      const known = Object.keys(properties ?? {});
      return error.params.additionalProperties.map((key) => ({
        path: joinPath(path, key),
        message: `is not a known key. ${suggest(key, known)}`,
      }));
    }
    case 'enum':
      return [{ path, message: `must be one of: ${error.params.allowedValues.map(String).join(', ')}.` }];
    case 'type':
      return [{ path, message: `must be of type ${[error.params.type].flat().join(' or ')}.` }];
    case 'boolean':
      // TypeBox reports an unknown key twice; `additionalProperties` above is the useful report.
      return [];
    default:
      return [{ path, message: `${error.message}.` }];
  }
}

/** What keeps `value` from matching `schema`; nothing if it matches. */
export function problemsOf(schema: TSchema, value: unknown): Problem[] {
  const [valid, errors] = Errors(schema, value);
  const problems = errors.flatMap((error) => explain(schema, error));
  return valid || problems.length > 0 ? problems : [{ path: '', message: 'has keys that are not known.' }];
}

export function matches<Schema extends TSchema>(schema: Schema, value: unknown): value is Static<Schema> {
  return problemsOf(schema, value).length === 0;
}

/** Throws `refuse(problem)` for the first mistake in `value`. */
export function assertMatches<Schema extends TSchema>(
  schema: Schema,
  value: unknown,
  refuse: (problem: Problem) => Error,
): asserts value is Static<Schema> {
  const [problem] = problemsOf(schema, value);
  if (problem) throw refuse(problem);
}

/** Compiles `schema` into a function that returns a matching value and throws `refuse(problem)` for any other. */
export function parser<Schema extends TSchema>(
  schema: Schema,
  refuse: (problem: Problem) => Error,
): (value: unknown) => Static<Schema> {
  const validator = Compile(schema as TSchema);
  return (value) => {
    if (!validator.Check(value)) assertMatches(schema, value, refuse);
    return value as Static<Schema>;
  };
}
