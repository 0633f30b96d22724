import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { ConfigError, hasCode, messageOf } from '../core/index.js';
import { ownModules } from './built-ins.js';
import { CODE_EXTENSIONS, EXTENSIONS } from './places.js';

/** Imports the default export of a module as if from the config file. */
export type Importer = (id: string) => Promise<unknown>;

/** `a2a-router` always means the running copy, so a config needs no install beside it. */
export function importerFor(file: string, beforeImport?: (path: string | undefined) => void): Importer {
  return async (id) => {
    const { createJiti } = await import('jiti');
    // jiti's cache lives in the temp folder, which a sandboxed agent may write.
    const options = {
      virtualModules: await ownModules(),
      fsCache: false,
      moduleCache: false,
      interopDefault: false,
    };
    const jiti = createJiti(pathToFileURL(file).href, options);
    const url = jiti.esmResolve(id, { try: true });
    beforeImport?.(url?.startsWith('file:') ? fileURLToPath(url) : undefined);
    const module = await jiti.import<{ default?: unknown }>(id);
    return typeof module === 'function' ? module : module.default;
  };
}

/**
 * Only cosmiconfig's loaders are used. Its explorer first runs any `.config/config.js` of the working
 * directory, which may be someone else's repository, and its search runs a file before that can be checked for trust.
 */
async function parse(file: string, text: string): Promise<unknown> {
  const { defaultLoaders } = await import('cosmiconfig');
  // JSON is also YAML, whose parser refuses a key that is given twice.
  if (extname(file) === '.json') await defaultLoaders['.json'](file, text);
  return defaultLoaders['.yaml'](file, text) as unknown;
}

async function evaluate(file: string, importer: Importer): Promise<unknown> {
  if (!EXTENSIONS.includes(extname(file))) throw new Error(`Name it with one of: ${EXTENSIONS.join(', ')}.`);
  const text = new TextDecoder('utf-8', { fatal: true }).decode(await readFile(file));
  const isCode = CODE_EXTENSIONS.includes(extname(file));
  const value = isCode ? await importer(file) : await parse(file, text);
  if (value !== undefined && value !== null) return value;
  throw new Error(
    isCode ? 'It has no default export. Add `export default defineConfig({ ... })`.' : 'It is empty.',
  );
}

function explain(error: unknown): string {
  if (hasCode(error, 'ENOENT')) return 'There is no such file.';
  if (hasCode(error, 'ERR_ENCODING_INVALID_ENCODED_DATA')) return 'It is not UTF-8 text. Save it as UTF-8.';
  return messageOf(error)
    .replace(
      /^\(0 , _\w+\.(\w+)\) is not a function$/,
      'It calls $1, which the module that it is imported from does not export.',
    )
    .replace(/^(JSON|YAML) Error in .*\n+/, '')
    .replace(/ while parsing .*/s, '')
    .replace(/\nRequire stack:.*/s, '');
}

/** The value that a config file holds, not yet checked. */
export async function readConfigFile(file: string, importer: Importer): Promise<unknown> {
  try {
    return await evaluate(file, importer);
  } catch (error) {
    throw new ConfigError([{ path: '', message: explain(error) }], file);
  }
}
