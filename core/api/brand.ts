type Class = abstract new (...values: never[]) => object;

/** Has `instanceof` also take instances from another copy of this package, such as the one installed with a plugin. */
export function brand(type: Class, name: string): void {
  const mark = Symbol.for(`a2a-router.${name}`);
  Object.defineProperty(type.prototype, mark, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: Class, value: unknown): boolean {
      // A subclass inherits this method.
      if (this !== type) return Function.prototype[Symbol.hasInstance].call(this, value);
      return typeof value === 'object' && value !== null && mark in value;
    },
  });
}
