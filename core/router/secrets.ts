/** A shorter value would match unrelated text, and is no secret in any case. */
const SHORTEST_SEARCHED = 8;

/** The environment variables that must reach no log and no child process. */
export class Secrets {
  private readonly names: Set<string>;
  private readonly searched: string[];

  constructor(declared: string[]) {
    this.names = new Set(declared);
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
