import { ConfigError } from '../core/client.js';

/** The first of these environment variables that is not blank. */
export function firstSet(...names: string[]): { name: string; value: string } | undefined {
  return names
    .map((name) => ({ name, value: process.env[name]?.trim() ?? '' }))
    .find(({ value }) => value !== '');
}

/** A setting of codex-a2a-gateway under its name, and under its older one. */
export function gatewayNames(setting: string, olderPrefix: string): string[] {
  return [`CODEX_A2A_GATEWAY_${setting}`, olderPrefix + setting];
}

/** Reads settings from the environment, and remembers which variable gave which key of the config. */
export class Variables {
  /** For each key path, the variable that a mistake in it should be blamed on. */
  readonly names = new Map<string, string>();
  /** Every variable that was looked at. */
  readonly read: string[] = [];

  text(path: string, ...names: string[]): string | undefined {
    const found = firstSet(...names);
    this.read.push(...names);
    this.names.set(path, found?.name ?? names.join(' or '));
    return found?.value;
  }

  choice(choices: string[], ...names: string[]): string | undefined {
    const found = firstSet(...names);
    const value = found?.value.toLowerCase();
    if (!found || (value !== undefined && choices.includes(value))) return value;
    throw new ConfigError(
      [{ path: found.name, message: `must be one of: ${choices.join(', ')}.` }],
      'environment',
    );
  }

  flag(...names: string[]): boolean {
    const on = ['true', '1', 'yes', 'on'];
    return on.includes(this.choice([...on, 'false', '0', 'no', 'off'], ...names) ?? '');
  }

  /** Text that is no number is passed on, for the schema to refuse. */
  number(path: string, ...names: string[]): number | string | undefined {
    const text = this.text(path, ...names);
    return text !== undefined && /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;
  }
}
