import { isDeepStrictEqual } from 'node:util';

const recipes = new WeakMap<object, unknown>();

/** Notes what a backend or a plugin was made from. A reload keeps one running whose recipe is unchanged. */
export function withRecipe<Product extends object>(product: Product, recipe: unknown): Product {
  recipes.set(product, recipe);
  return product;
}

export const hasRecipe = (product: object): boolean => recipes.get(product) !== undefined;

export function isMadeAlike(one: object, other: object): boolean {
  return one === other || (hasRecipe(one) && isDeepStrictEqual(recipes.get(one), recipes.get(other)));
}

/** The same, for a factory that has been evaluated again: its code counts, and not which function it is. */
export function isWrittenAlike(one: object, other: object): boolean {
  const [before, after] = [one, other].map((product) =>
    [recipes.get(product)].flat().map((part) => (typeof part === 'function' ? String(part) : part)),
  );
  return isDeepStrictEqual(before, after);
}
