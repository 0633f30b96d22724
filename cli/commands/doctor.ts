import { checkClients } from '../../config-schema/built-ins.js';
import { type LoadedConfig, loadFile, loadInbound, loadOutbound } from '../../config-schema/index.js';
import { findConfigFile } from '../../config-schema/places.js';
import { relaySettings } from '../../config-schema/relay-settings.js';
import { assertNotPlanted } from '../../config-schema/trust.js';
import { firstSet } from '../../config-schema/variables.js';
import type { Diagnosis } from '../../config-schema/diagnose.js';
import { failedFinding } from '../../core/index.js';
import { chosenConfig } from '../lookup/chosen-config.js';
import { EXIT } from '../output/exit-status.js';
import { print, printJson } from '../output/terminal.js';
import { callOf, loadedSubject } from '../plugin-commands/run.js';

type Mode = 'outbound' | 'inbound' | 'both';

interface Flags {
  config?: string;
  mode?: Mode;
  json?: boolean;
}

const PLUGINS_OF = { inbound: ['a2a-inbound'], outbound: ['mcp-outbound', 'codex-delivery'] };

/** The key paths of what serves only the other direction. */
function pathsOutside(mode: Mode, { config: { plugins = [] } }: LoadedConfig): string[] {
  if (mode === 'both') return [];
  const others = plugins.filter(({ name }) =>
    PLUGINS_OF[mode === 'inbound' ? 'outbound' : 'inbound'].includes(name),
  );
  const wanted = plugins.flatMap((plugin) => (others.includes(plugin) ? [] : (plugin.exposes ?? [])));
  const agents = others.flatMap(({ exposes = [] }) => exposes).filter((agent) => !wanted.includes(agent));
  return [
    ...others.map((plugin) => `plugins[${plugins.indexOf(plugin)}]`),
    ...agents.map((agent) => `agents.${agent}.`),
  ];
}

function missingEntries(asked: Mode | undefined, { config: { plugins = [] } }: LoadedConfig): Diagnosis[] {
  const [entry] = asked && asked !== 'both' ? PLUGINS_OF[asked] : [];
  if (entry === undefined || plugins.some(({ name }) => name === entry)) return [];
  return [
    {
      path: 'plugins',
      id: 'entry',
      ok: false,
      message: `Nothing serves this direction. Add ${entry} to plugins.`,
    },
  ];
}

async function examine(load: () => Promise<LoadedConfig>, mode: Mode): Promise<Diagnosis[]> {
  try {
    const loaded = await load();
    const outside = pathsOutside(mode, loaded);
    const found = (await loaded.diagnose()).filter(
      ({ path }) => !outside.some((other) => path.startsWith(other)),
    );
    const hasTools = mode !== 'inbound' && loaded.config.plugins?.some(({ name }) => name === 'mcp-outbound');
    const ofClients = hasTools ? await checkClients(callOf([], {}, loadedSubject(loaded))) : [];
    return [
      { path: '', id: 'config', ok: true, message: `Config: ${loaded.source}.` },
      ...missingEntries(mode, loaded),
      ...found,
      ...ofClients.map((finding) => ({ path: '', ...finding })),
    ];
  } catch (error) {
    return [{ path: '', ...failedFinding('config', error), message: String(error) }];
  }
}

/** Checks what `start` would run for inbound, and what `mcp` would for outbound. */
async function findingsFor({ config, mode: asked }: Flags): Promise<{ mode: Mode; checks: Diagnosis[] }> {
  const file = findConfigFile(config);
  const mode = asked ?? (file ? 'both' : firstSet('CODEX_WORKSPACE_ROOT') ? 'inbound' : 'outbound');
  if (file)
    return { mode, checks: await examine(() => chosenConfig(config).then(() => loadFile(file)), mode) };
  const outbound = (): Promise<LoadedConfig> => {
    const relayed = relaySettings(undefined).file;
    if (relayed) assertNotPlanted(relayed);
    return relayed ? loadFile(relayed) : loadOutbound();
  };
  const checks = [
    ...(mode === 'outbound' ? [] : await examine(loadInbound, 'inbound')),
    ...(mode === 'inbound' ? [] : await examine(outbound, 'outbound')),
  ];
  return { mode, checks };
}

export async function doctor(flags: Flags): Promise<number> {
  const { mode, checks } = await findingsFor(flags);
  const failed = checks.filter(({ ok }) => !ok).length;
  if (flags.json) {
    printJson({ ok: failed === 0, mode, checks });
  } else {
    for (const { ok, warning, path, message } of checks) {
      const agent = /^agents\.([^.]+)/.exec(path)?.[1];
      print(
        `${ok ? (warning ? 'note' : 'ok  ') : 'FAIL'}  ${agent ? `${agent}: ` : ''}${message.replaceAll('\n', '\n      ')}`,
      );
    }
    const scope = flags.mode === undefined && findConfigFile(flags.config) ? '' : ` (--mode ${mode})`;
    print(
      `\n${failed === 0 ? 'No problem found' : `${failed} to fix`}${scope}, with this shell's variables. No model was called.`,
    );
  }
  return failed === 0 ? EXIT.ok : EXIT.failed;
}
