/** A shorter value would match unrelated text, and is no secret in any case. */
const SHORTEST_SEARCHED = 8;

type Environment = Record<string, string | undefined>;

/** The environment variables that must reach no log and no child process. What has been one stays one after a reload. */
export class Secrets {
  private readonly values: Map<string, string | undefined>;
  private readonly searched: string[];
  /** Shared by all of a router's, so that the values of a reload that fails are not logged either. */
  private readonly unlogged: string[];

  constructor(declared: string[], before?: Secrets, given: Environment = {}) {
    this.values = new Map(before?.values);
    for (const name of declared) {
      const values = [given[name], this.values.get(name), process.env[name]].map((value) => value?.trim());
      this.values.set(name, values.find(Boolean));
    }
    const values = [...this.values].flatMap(([name, value]) => [
      value ?? '',
      process.env[name]?.trim() ?? '',
    ]);
    this.searched = [...new Set([...(before?.searched ?? []), ...values])].filter(
      (value) => value.length >= SHORTEST_SEARCHED,
    );
    this.unlogged = before?.unlogged ?? [];
    const inJson = this.searched.map((secret) => JSON.stringify(secret).slice(1, -1));
    this.unlogged.push(...inJson.filter((secret) => !this.unlogged.includes(secret)));
    // Longest first, since a new token may be an old one with more to it.
    this.unlogged.sort((a, b) => b.length - a.length);
  }

  /** Every secret by its name. */
  get all(): Environment {
    return Object.fromEntries(this.values);
  }

  value(name: string): string | undefined {
    if (!this.values.has(name))
      throw new Error(`${name} is read as a secret but is not listed in \`secrets\`.`);
    return this.values.get(name);
  }

  /** Also drops a secret that was copied into a variable of another name. */
  removeFrom(environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
    const isSecret = (name: string, value = ''): boolean =>
      this.values.has(name) || this.searched.some((secret) => value.includes(secret));
    return Object.fromEntries(Object.entries(environment).filter(([name, value]) => !isSecret(name, value)));
  }

  redactJson(line: string): string {
    return this.unlogged.reduce((text, secret) => text.replaceAll(secret, '[secret]'), line);
  }
}
