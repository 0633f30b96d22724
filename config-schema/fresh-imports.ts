/** Node's module hooks for a reload. Node cannot forget an ES module, so each reload gives the local ones new URLs. */
import type { InitializeHook, ResolveHook } from 'node:module';
import { isAbsolute, sep } from 'node:path';
import { fileURLToPath } from 'node:url';

const OWN_CODE = fileURLToPath(new URL('..', import.meta.url));

export const isLocal = (path: string): boolean =>
  isAbsolute(path) && !path.startsWith(OWN_CODE) && !path.includes(`${sep}node_modules${sep}`);

let rereads: Int32Array;

export const initialize: InitializeHook<Int32Array> = (counter) => {
  rereads = counter;
};

export const resolve: ResolveHook = async (specifier, context, nextResolve) => {
  const resolved = await nextResolve(specifier, context);
  const url = new URL(resolved.url);
  if (url.protocol !== 'file:' || !isLocal(fileURLToPath(url))) return resolved;
  url.searchParams.set('reload', String(Atomics.load(rereads, 0)));
  return { ...resolved, url: url.href };
};
