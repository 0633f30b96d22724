import { Session } from 'node:inspector';
import { isAbsolute, sep } from 'node:path';
import { fileURLToPath } from 'node:url';

const OWN_CODE = fileURLToPath(new URL('..', import.meta.url));

const isLocal = (path: string): boolean =>
  isAbsolute(path) && !path.startsWith(OWN_CODE) && !path.includes(`${sep}node_modules${sep}`);

/** Lists the user's own files that are evaluated. Only V8 sees them all: jiti compiles some, and leaves others to Node. */
export class LocalModules {
  private readonly scripts = new Set<string>();
  private session: Session | undefined;

  /** Call it before any code of the user's runs. The debugger is slow to attach, so a config without code does without. */
  watch(): void {
    if (this.session) return;
    this.session = new Session();
    this.session.connect();
    this.session.post('Debugger.enable');
    this.session.on('Debugger.scriptParsed', ({ params: { url } }) => {
      this.scripts.add(url.startsWith('file:') ? fileURLToPath(url) : url);
    });
  }

  stop(): void {
    this.session?.disconnect();
  }

  get paths(): string[] {
    return [...this.scripts].filter(isLocal);
  }
}
