import { execFile } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { parseEnv } from 'node:util';
import which from 'which';
import type { LoadedConfig } from '../../../config-schema/index.js';
import { firstSet } from '../../../config-schema/variables.js';
import { type Finding, RouterError } from '../../../core/index.js';
import type { Definition } from './service-manager.js';

/** With these the router would not start. Another fault, such as a peer that is down, may pass by itself. */
const FATAL = ['INVALID_CONFIG', 'WITHIN_AGENT_REACH', 'PROGRAM_NOT_FOUND', 'CODEX_NOT_FOUND'];
/** Variables that an agent may need, and that may hold a password. */
const PROXIES = ['HTTPS_PROXY', 'HTTP_PROXY', 'https_proxy', 'http_proxy'];
/** A variable with a `#` that Node takes for the start of a comment, and systemd for a part of the value. */
const COMMENTED = /^[ \t]*(\w+)[ \t]*=[ \t]*(?:'[^']*'|"[^"]*")?[^'"#\n]*#/m;

function doctorsFindings({ node, main, config }: Definition, env: NodeJS.ProcessEnv): Promise<Finding[]> {
  return new Promise((resolve, reject) => {
    execFile(node, [main, 'doctor', '--json', '--config', config], { env, cwd: homedir() }, (_, out, err) => {
      try {
        // A config that is code may print too.
        resolve((JSON.parse(out.trimEnd().split('\n').at(-1) ?? '') as { checks: Finding[] }).checks);
      } catch {
        reject(
          new RouterError('INVALID_CONFIG', `\`a2a-router doctor\` did not get through ${config}. ${err}`),
        );
      }
    });
  });
}

/** The secrets that this shell has, and the service will not. */
function leftBehind({ config }: LoadedConfig, secrets: NodeJS.ProcessEnv): string[] {
  const backends = Object.values(config.agents).flatMap(({ backend, fallback }) => [backend, fallback]);
  const read = [...backends, ...(config.plugins ?? [])].flatMap((member) => member?.secrets ?? []);
  return [...new Set([...read, ...PROXIES])].filter((name) => firstSet(name) && !secrets[name]);
}

function variablesIn(secretsFile: string): NodeJS.ProcessEnv {
  const text = existsSync(secretsFile) ? readFileSync(secretsFile, 'utf8') : '';
  // systemd skips such a line, so the router would run without that token.
  if (/^\s*export\s/m.test(text))
    throw new RouterError('INVALID_CONFIG', `${secretsFile} is no script. Remove each \`export\` from it.`);
  const commented = COMMENTED.exec(text)?.[1];
  if (commented !== undefined)
    throw new RouterError(
      'INVALID_CONFIG',
      `${secretsFile} has a # outside the quotes of ${commented}. Put each value in single quotes, and each comment on a line of its own.`,
    );
  return { ...parseEnv(text) };
}

/** Runs `doctor` with no variables but the service's. Throws if the router would not start, and returns all else to be told. */
export async function tryOut(definition: Definition, loaded: LoadedConfig): Promise<string[]> {
  const { secretsFile, environment } = definition;
  const secrets = variablesIn(secretsFile);
  const missing = leftBehind(loaded, secrets).map(
    (name) => `${name} is set in this shell only. For the service, put it into ${secretsFile}.`,
  );
  const { USER, LOGNAME } = process.env;
  const env = { HOME: homedir(), USER, LOGNAME, ...environment, ...secrets };
  const faults = (await doctorsFindings(definition, env)).filter(({ ok }) => !ok);
  const fatal = faults.filter(({ id, code = '' }) => id === 'config' || FATAL.includes(code));
  if (fatal.length > 0) {
    const lines = [...fatal.map(({ message }) => message), ...missing];
    throw new RouterError(
      'INVALID_CONFIG',
      ['The router would not start as a service, so nothing was installed.', ...lines].join('\n'),
    );
  }
  const tools = process.platform === 'linux' ? ['git', 'bwrap'] : ['git'];
  const isShared = existsSync(secretsFile) && (statSync(secretsFile).mode & 0o077) !== 0;
  return [
    ...missing,
    ...(isShared ? [`Other users may be able to read ${secretsFile}. Give it the mode 600.`] : []),
    ...tools
      .filter((tool) => which.sync(tool, { path: environment.PATH, nothrow: true }) === null)
      .map((tool) => `${tool} is not on the service's PATH. Coding agents need it.`),
    ...faults.map(({ message }) => `doctor, with the service's variables: ${message}`),
  ];
}
