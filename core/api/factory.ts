import type { Static, TObject, TSchemaOptions } from 'typebox';
import { Type } from '../model/typebox.js';
import { ConfigError } from './errors.js';
import type { Backend } from './backend.js';
import { matches, type Problem, problemsOf } from '../model/validation.js';
import type { Plugin } from './plugin.js';
import { withRecipe } from './recipe.js';

type Defaulted<Options> = Partial<Options> extends Options ? [options?: Options] : [options: Options];

/** Makes a backend or a plugin from options. */
export interface Factory<Schema extends TObject, Product> {
  (...options: Defaulted<Static<Schema>>): Product;
  readonly schema: Schema;
}

/**
 * The product of bad options. A factory does not know its place in the config, so it hands the problems on to the
 * config's check, which reports them all with file and key path.
 */
export type Misconfigured<Product> = Partial<Product> & Backend & Plugin & { problems: Problem[] };

function misconfigured<Product>(problems: Problem[]): Misconfigured<Product> {
  const refuse = (): never => {
    throw new ConfigError(problems);
  };
  const nothing: Partial<Product> = {};
  return { ...nothing, name: 'misconfigured', problems, run: refuse, start: refuse };
}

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
): Factory<Schema, Product | Misconfigured<Product>> {
  const schema: Schema = { ...options, additionalProperties: false };
  const factory = (given: unknown = {}): Product | Misconfigured<Product> =>
    matches(schema, given)
      ? withRecipe(create(given), [create, given])
      : misconfigured<Product>(problemsOf(schema, given));
  return Object.assign(factory, { schema });
}

/** The schema of an option that names the variable of a secret. */
export function VariableName(options: TSchemaOptions) {
  const isName = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);
  return Type.Refine(
    Type.String(options),
    isName,
    () => 'must be the name of an environment variable, not its value',
  );
}
