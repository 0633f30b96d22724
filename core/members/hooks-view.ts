import type { Hooks } from '../api/hooks.js';

const TAPPING: PropertyKey[] = ['tap', 'tapAsync', 'tapPromise', 'intercept'];

/** Does to one generation's hooks what a plugin has done to its view, and returns the hook that it was. */
export type Tapping = (hooks: Hooks) => object;

/** Hooks that stay one object over reloads. Calls and reads go to the `current` ones, and each tap to `onTap`. */
export function hooksView(current: () => Hooks, onTap: (tapping: Tapping) => void): Hooks {
  function viewOf<Part extends object>(pick: (hooks: Hooks) => Part): Part {
    const parts = new Map<PropertyKey, unknown>();
    const tap = (key: PropertyKey, given: unknown[]): void =>
      onTap((hooks) => {
        const hook = pick(hooks);
        Reflect.apply(Reflect.get(hook, key) as () => void, hook, given);
        return hook;
      });
    return new Proxy(pick(current()), {
      get(first, key) {
        if (parts.has(key)) return parts.get(key);
        const part = pick(current());
        const value: unknown = Reflect.get(part, key);
        if ('tap' in first) {
          if (TAPPING.includes(key)) return (...given: unknown[]) => tap(key, given);
          // That one taps through the view.
          return typeof value === 'function' && key !== 'withOptions' ? (value.bind(part) as unknown) : value;
        }
        if (!Object.hasOwn(first, key)) return value;
        return parts
          .set(
            key,
            viewOf((hooks) => Reflect.get(pick(hooks), key) as object),
          )
          .get(key);
      },
    });
  }
  return viewOf((hooks) => hooks);
}
