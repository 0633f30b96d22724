import type { AuthMethod } from '@agentclientprotocol/sdk';
import { isRecord } from '../../../core/index.js';

/** A method of the type `env_var` lists the variables that it needs. */
function listedVariables(method: object): unknown[] {
  const listed: unknown[] = 'vars' in method && Array.isArray(method.vars) ? method.vars : [];
  return listed
    .filter(isRecord)
    .filter(({ optional }) => optional !== true)
    .map(({ name }) => name);
}

/**
 * The first method that needs no person, since the agent's environment has its key: by the preset, by the method's own
 * list of variables, or by an id such as `gemini-api-key` that names one.
 */
export function satisfiedMethod(
  methods: AuthMethod[],
  env: NodeJS.ProcessEnv,
  known: Record<string, string[]> = {},
): AuthMethod | undefined {
  const isSet = (name: unknown): boolean => typeof name === 'string' && Boolean(env[name]);
  return methods.find((method) => {
    if ('type' in method && ['terminal'].includes(method.type)) return false;
    const listed = listedVariables(method);
    if (listed.length > 0) return listed.every(isSet);
    const named = method.id.toUpperCase().replaceAll('-', '_');
    return (known[method.id] ?? (/_(KEY|TOKEN)$/.test(named) ? [named] : [])).some(isSet);
  });
}
