import { type Backend, defineFactory, Type } from '../../core/index.js';
import { AcpBackend } from './backend.js';
import { Options } from './options.js';
import type { Preset } from './preset.js';

export type { AgentHome } from '../kits/agent/index.js';
export type { Limit, PromptError } from './limits.js';
export type { Preset } from './preset.js';

/**
 * Any agent that speaks the Agent Client Protocol on stdio, in a sandbox. A context is a session.
 *
 * @example
 * agents: { coder: { backend: acp({ command: 'codex-acp', workspace: '../shop', mode: 'read-only' }) } }
 */
export const acp = defineFactory(Options, (options): Backend => new AcpBackend(options));

const PresetOptions = Type.Object({
  ...Options.properties,
  command: Type.Optional(Options.properties.command),
});

/** The factory of a backend that is `acp` for one known program, and so needs no option but `workspace`. */
export function acpPreset(preset: Preset) {
  const factory = defineFactory(
    PresetOptions,
    ({ command = preset.command, args = preset.args, ...options }): Backend =>
      new AcpBackend({ ...options, command, args }, preset),
  );
  return Object.assign(factory, { preset });
}

export default acp;
