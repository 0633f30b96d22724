import { existsSync, readFileSync } from 'node:fs';
import { Session } from 'node:inspector';
import { createRequire, register } from 'node:module';
import { fileURLToPath } from 'node:url';
import { isLocal } from './fresh-imports.js';

/** How often the config has been read again. The thread of Node's module hooks reads it. */
let rereads: Int32Array | undefined;

/** Node keeps the modules that it has loaded itself, which jiti has it do for plain JavaScript and JSON. */
function forgetLocalModules(): void {
  const { cache } = createRequire(import.meta.url);
  for (const path of Object.keys(cache)) if (isLocal(path)) Reflect.deleteProperty(cache, path);
  if (!rereads) {
    rereads = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
    register('./fresh-imports.js', import.meta.url, { data: rereads });
  }
  Atomics.add(rereads, 0, 1);
}

/** Lists the user's own files that are evaluated. Only V8 sees them all: jiti compiles some, and leaves others to Node. */
export class LocalModules {
  private readonly scripts = new Set<string>();
  private session: Session | undefined;

  /** With `isReread`, the files are evaluated again that this process has loaded before. */
  constructor(private readonly isReread = false) {}

  /** Call it before any code of the user's runs. The debugger is slow to attach, so a config without code does without. */
  watch(): void {
    if (this.session) return;
    if (this.isReread) forgetLocalModules();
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

  /** The text of each of them by its path. */
  textsBut(file: string | undefined): Map<string, string> {
    const paths = this.paths.filter((path) => path !== file && existsSync(path));
    return new Map(paths.map((path) => [path, readFileSync(path, 'utf8')]));
  }
}
