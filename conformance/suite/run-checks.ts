import { Advice, type CheckInfo, Failure, Skip } from './check.js';
import { McpSession } from './mcp-session.js';
import { planFor, type Step } from './plan.js';
import type { CheckResult, Verdict } from './report.js';
import { Server, type ServerOptions } from './server.js';

const SHOWN_CHARACTERS = 4000;

/** Tokens go before the cut, which could otherwise leave the start of one behind. */
function showable(text: string, { token, otherToken }: ServerOptions): string {
  const secrets = [token, otherToken].flatMap((secret) =>
    secret ? [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)] : [],
  );
  const clean = secrets
    .sort((a, b) => b.length - a.length)
    .reduce((rest, secret) => rest.replaceAll(secret, '[hidden]'), text)
    .trimEnd();
  if (clean.length <= SHOWN_CHARACTERS) return clean;
  const half = SHOWN_CHARACTERS / 2;
  return `${clean.slice(0, half)}\n(${clean.length - SHOWN_CHARACTERS} characters left out)\n${clean.slice(-half)}`;
}

async function verdictOf(step: Step, options: ServerOptions): Promise<Verdict & Partial<CheckInfo>> {
  const show = (text: string): string => showable(text, options).toWellFormed();
  try {
    await step.run();
    return { outcome: 'passed' };
  } catch (error) {
    if (error instanceof Skip) return { outcome: 'skipped', reason: show(error.message) };
    const { expected, evidence } =
      error instanceof Failure
        ? error
        : new Failure(`the check to run to its end, but: ${String(error)}`, []);
    const exchanges = evidence.map(({ exchange }) => ({
      request: show(exchange.request),
      reply: show(exchange.reply),
    }));
    const verdict = { outcome: 'failed', expected: show(expected), exchanges } as const;
    if (!(error instanceof Advice)) return verdict;
    return options.isOwn ? { ...verdict, section: 'conformance.md' } : { ...verdict, level: 'SHOULD' };
  }
}

export async function resultOf(step: Step, agent: string, options: ServerOptions): Promise<CheckResult> {
  const { id, section, level, title } = step.check;
  const began = Date.now();
  const verdict = await verdictOf(step, options);
  return {
    id,
    section,
    level,
    title,
    agent,
    binding: step.place,
    ...verdict,
    milliseconds: Date.now() - began,
  };
}

/** Runs the suite, one check at a time, on the agent at `url`. */
export async function runChecks(
  { agent, url, mcpUrl }: { agent: string; url: string; mcpUrl?: string },
  options: ServerOptions,
): Promise<CheckResult[]> {
  const server = await Server.discover(url, options);
  const mcp = mcpUrl === undefined ? undefined : new McpSession(mcpUrl, agent, options);
  try {
    const { steps, turns } = planFor(server, mcp);
    options.onPlan?.({ agent, turns });
    const results: CheckResult[] = [];
    for (const step of steps) {
      if (options.signal?.aborted) break;
      results.push(await resultOf(step, agent, options));
    }
    options.signal?.throwIfAborted();
    return results;
  } finally {
    await mcp?.close();
    await server.close();
  }
}
