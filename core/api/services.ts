/**
 * What plugins offer each other, by name. One that offers a service adds its type here.
 *
 * @example
 * declare module 'a2a-router' {
 *   interface Services {
 *     clock: { now(): Date };
 *   }
 * }
 */
// eslint-disable-next-line @typescript-eslint/no-empty-object-type -- filled by declaration merging
export interface Services {}

export interface ServiceRegistry {
  /** Call it in `setup`. A name can be provided once. */
  provide<Name extends keyof Services>(name: Name, service: Services[Name]): void;
  /** `undefined` if no plugin provides it. Every `setup` has run by the time of `start` and of any hook. */
  get<Name extends keyof Services>(name: Name): Services[Name] | undefined;
}
