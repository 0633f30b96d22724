import Type, { type TSchemaOptions } from 'typebox';

/** The default routers' tokens. They are secret in every router, since two often share one shell. */
const ALWAYS_SECRET = ['CODEX_A2A_BEARER_TOKEN', 'HERMES_A2A_TOKEN'];

/** A shorter value would match unrelated text, and is no secret in any case. */
const SHORTEST_SEARCHED = 8;

/** The environment variables that must reach no log and no child process. */
export class Secrets {
  private readonly names: Set<string>;
  private readonly searched: string[];

  constructor(declared: string[]) {
    this.names = new Set([...ALWAYS_SECRET, ...declared]);
    this.searched = [...this.names]
      .map((name) => this.value(name) ?? '')
      .filter((value) => value.length >= SHORTEST_SEARCHED);
  }

  value(name: string): string | undefined {
    if (!this.names.has(name))
      throw new Error(`${name} is read as a secret but is not listed in \`secrets\`.`);
    const value = process.env[name]?.trim();
    return value === '' ? undefined : value;
  }

  /** Also drops a secret that was copied into a variable of another name. */
  removeFrom(environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
    const isSecret = (name: string, value = ''): boolean =>
      this.names.has(name) || this.searched.some((secret) => value.includes(secret));
    return Object.fromEntries(Object.entries(environment).filter(([name, value]) => !isSecret(name, value)));
  }

  redactJson(line: string): string {
    return this.searched.reduce(
      (text, secret) => text.replaceAll(JSON.stringify(secret).slice(1, -1), '[secret]'),
      line,
    );
  }
}

/** The schema of an option that names the variable of a secret. */
export function VariableName(options: TSchemaOptions) {
  const isName = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);
  return Type.Refine(
    Type.String(options),
    isName,
    () => 'must be the name of an environment variable, not its value',
  );
}
