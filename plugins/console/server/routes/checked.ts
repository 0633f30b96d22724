import type { TSchema } from 'typebox';
import { errors, problemsOf, type Static, Type } from '../../../../core/index.js';

export const Named = Type.Object({ id: Type.String() });

function assertFits<Schema extends TSchema>(schema: Schema, value: unknown): asserts value is Static<Schema> {
  const [problem] = problemsOf(schema, value);
  if (problem) throw errors.invalidParams(problem);
}

export function checked<Schema extends TSchema>(schema: Schema, value: unknown): Static<Schema> {
  assertFits(schema, value);
  return value;
}
