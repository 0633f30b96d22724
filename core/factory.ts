import type { Static, TObject } from 'typebox';
import type { Backend } from './backend.js';
import { brand } from './brand.js';
import { type Problem, problemsOf } from './model/validation.js';
import type { Plugin } from './plugin.js';

type Defaulted<Options> = Partial<Options> extends Options ? [options?: Options] : [options: Options];

/** Makes a backend or a plugin from options. */
export interface Factory<Schema extends TObject, Product> {
  (...options: Defaulted<Static<Schema>>): Product;
  readonly schema: Schema;
}

/**
 * Stands in for the product of bad options. A factory does not know its place in the config, so it hands the
 * problems on to the config's check, which reports them all with file and key path.
 */
export class BadOptions {
  constructor(readonly problems: Problem[]) {}
}

brand(BadOptions, 'BadOptions');

/**
 * Defines a factory whose options go through `schema`, in TypeScript, JSON and YAML alike.
 * An unknown key is a mistake.
 *
 * @example
 * export default defineFactory(Type.Object({ word: Type.String() }), ({ word }) => ({
 *   name: 'parrot',
 *   *run() { yield { artifact: { artifactId: 'reply', parts: [{ text: word }] } }; },
 * }));
 */
export function defineFactory<Schema extends TObject, Product extends Backend | Plugin>(
  options: Schema,
  create: (options: Static<Schema>) => Product,
): Factory<Schema, Product> {
  const schema = { ...options, additionalProperties: false };
  const factory = (given: unknown = {}): Product => {
    const problems = problemsOf(schema, given);
    return problems.length > 0
      ? (new BadOptions(problems) as unknown as Product)
      : create(given as Static<Schema>);
  };
  return Object.assign(factory, { schema });
}
