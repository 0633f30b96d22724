import { Session } from 'node:inspector';
import { isAbsolute, sep } from 'node:path';
import { fileURLToPath } from 'node:url';

const OWN_CODE = fileURLToPath(new URL('..', import.meta.url));

/**
 * Runs `load`, and lists the user's own files that it evaluated. Only V8 sees them all: jiti compiles some,
 * and leaves others to Node.
 */
export async function withLocalModules<T>(load: () => Promise<T>): Promise<{ value: T; modules: string[] }> {
  const scripts = new Set<string>();
  const session = new Session();
  session.connect();
  try {
    session.post('Debugger.enable');
    session.on('Debugger.scriptParsed', ({ params: { url } }) => {
      scripts.add(url.startsWith('file:') ? fileURLToPath(url) : url);
    });
    const value = await load();
    const isLocal = (path: string): boolean =>
      isAbsolute(path) && !path.startsWith(OWN_CODE) && !path.includes(`${sep}node_modules${sep}`);
    return { value, modules: [...scripts].filter(isLocal) };
  } finally {
    session.disconnect();
  }
}
