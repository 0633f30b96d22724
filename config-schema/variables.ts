import { ConfigError } from '../core/control/index.js';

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

  /** `preset` stands in for some variables, as a command's flags do. */
  constructor(private readonly preset: Record<string, string | undefined> = {}) {}

  text(path: string, ...names: string[]): string | undefined {
    const preset = names.map((name) => this.preset[name]).find((value) => value !== undefined);
    const found = firstSet(...names);
    if (preset !== undefined && preset !== found?.value) return preset;
    this.read.push(...names);
    this.names.set(path, found?.name ?? names.join(' or '));
    return found?.value;
  }

  choice(choices: string[], ...names: string[]): string | undefined {
    const found = firstSet(...names);
    const value = found?.value.toLowerCase();
    this.read.push(...names);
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

/** A mistake in a setting that a variable gave is told by that variable's name. */
export function blame(error: unknown, variables: Variables): never {
  if (!(error instanceof ConfigError) || !error.problems.some(({ path }) => variables.names.has(path)))
    throw error;
  const problems = error.problems.map(({ path, message }) => ({
    path: variables.names.get(path) ?? path,
    message,
  }));
  throw new ConfigError(problems, 'environment');
}
