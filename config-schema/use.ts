import { ConfigError, hasCode, isRecord, messageOf, type Problem, suggest } from '../core/index.js';
import { BUILT_INS, PRESETS, shortNameOf } from './built-ins.js';
import type { Importer } from './read-file.js';

const builtIns = new Map(Object.values(BUILT_INS).flatMap((kind) => Object.entries(kind)));

function explain(use: string, error: unknown): string {
  const [reason = ''] = messageOf(error).split('\nRequire stack');
  const isMissing = hasCode(error, 'MODULE_NOT_FOUND') && reason.includes(`'${use}'`);
  if (!isMissing) return `"${use}" could not be loaded: ${reason}`;
  if (/^[./]/.test(use)) return `"${use}" was not found. A path starts from the config file's folder.`;
  const preset = Object.keys(PRESETS).find((name) => use.toLowerCase().startsWith(shortNameOf(name)));
  return `"${use}" is neither built in nor installed beside the config. ${suggest(preset ?? use, [...builtIns.keys()])}`;
}

async function produce(use: unknown, options: object, importer: Importer): Promise<unknown> {
  if (typeof use !== 'string') throw new Error('must be the name of a built-in, a package or a path.');
  try {
    const builtIn = builtIns.get(use);
    const factory = builtIn ? (await builtIn()).default : await importer(use);
    if (typeof factory !== 'function') throw new Error('its default export is not a factory function.');
    return await (factory as (options: object) => unknown)(options);
  } catch (error) {
    if (hasCode(error, 'UNTRUSTED_CONFIG')) throw error;
    throw new Error(explain(use, error), { cause: error });
  }
}

/** Replaces each `{ use, ...options }` by its factory's product. Any other mistake is left for the config's check. */
export async function resolveUses(
  config: unknown,
  importer: Importer,
  file: string,
  onImported: (product: object, written: object) => void,
): Promise<unknown> {
  if (!isRecord(config)) return config;
  const problems: Problem[] = [];
  const resolve = async (value: unknown, path: string): Promise<unknown> => {
    if (!isRecord(value) || !('use' in value)) return value;
    const { use, ...options } = value;
    const product = await produce(use, options, importer).catch((error: unknown) => {
      if (hasCode(error, 'UNTRUSTED_CONFIG')) throw error;
      problems.push({ path: `${path}.use`, message: messageOf(error) });
    });
    if (isRecord(product) && !builtIns.has(String(use))) onImported(product, value);
    return product;
  };
  const resolveAgent = async ([name, agent]: [string, unknown]): Promise<[string, unknown]> => {
    if (!isRecord(agent)) return [name, agent];
    const resolved = { ...agent };
    for (const key of ['backend', 'fallback'].filter((role) => role in agent)) {
      resolved[key] = await resolve(agent[key], `agents.${name}.${key}`);
    }
    return [name, resolved];
  };

  const resolved = { ...config };
  const { agents, plugins } = config;
  delete resolved.$schema;
  if (isRecord(agents))
    resolved.agents = Object.fromEntries(await Promise.all(Object.entries(agents).map(resolveAgent)));
  if (Array.isArray(plugins))
    resolved.plugins = await Promise.all(plugins.map((plugin, at) => resolve(plugin, `plugins[${at}]`)));
  if (problems.length > 0) throw new ConfigError(problems, file);
  return resolved;
}
