import type { TSchema } from 'typebox';
import { assertMatches, errors, type Static, Type } from '../../../../core/index.js';

export const Named = Type.Object({ id: Type.String() });

export function checked<Schema extends TSchema>(schema: Schema, value: unknown): Static<Schema> {
  assertMatches(schema, value, errors.invalidParams);
  return value;
}
