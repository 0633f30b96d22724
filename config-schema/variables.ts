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

  text(path: string, ...names: string[]): string | undefined {
    const found = firstSet(...names);
    this.names.set(path, found?.name ?? names.join(' or '));
    return found?.value;
  }

  /** Text that is no number is passed on, for the schema to refuse. */
  number(path: string, ...names: string[]): number | string | undefined {
    const text = this.text(path, ...names);
    return text !== undefined && /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;
  }
}
