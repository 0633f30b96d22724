import { existsSync } from 'node:fs';
import which from 'which';
import { type Command, type CommandCall, type Finding, RouterError, suggest } from '../../core/index.js';
import { type Client, CLIENTS, CODEX } from './clients.js';
import {
  checkRegistration,
  linesFor,
  register,
  type Registration,
  registrationWith,
} from './registration.js';
import { type Relay, relayFor } from './relay.js';

/** Codex is also used through an editor, with no command on PATH. It stands in if nothing is installed yet. */
function installedClients(): Client[] {
  const installed = CLIENTS.filter(
    (client) =>
      which.sync(client.command, { nothrow: true }) !== null ||
      (client === CODEX && client.files().some((file) => existsSync(file))),
  );
  return installed.length > 0 ? installed : [CODEX];
}

function clientNamed(name: string): Client {
  const client = CLIENTS.find((one) => [one.name, one.command].includes(name));
  if (client) return client;
  const names = CLIENTS.map((one) => one.name);
  throw new RouterError('USAGE', `${JSON.stringify(name)} is not a client. ${suggest(name, names)}`);
}

/** Registers if the user wants that, and else prints how. Resolves with whether the client is now up to date. */
async function offer(registration: Registration, relay: Relay, call: CommandCall): Promise<boolean> {
  const { config, state, flaws } = registration;
  const { file } = config;
  if (state === 'current') {
    call.print(`${file} has the router's tools already.`);
    return true;
  }
  const isNew = state !== 'outdated';
  const causes = flaws.map(({ text }) => text).join('; ');
  const question = isNew ? `Add the router's tools to ${file}?` : `Update the router's tools in ${file}?`;
  if (call.options.register !== true && !(await call.confirm(question))) {
    call.print(
      isNew
        ? `\nAdd this to ${file}, or run this again with --register:\n\n${linesFor(config.client, relay)}`
        : `${file} is out of date: ${causes}. Run this again with --register.`,
    );
    return false;
  }
  register(registration, relay);
  call.print(
    isNew ? `Added the router's tools to ${file}.` : `Updated ${file}, which was out of date: ${causes}.`,
  );
  return true;
}

/** The part of `init` that prints, or writes, what the installed clients need to use the router's MCP tools. */
export const registerWithClients: Command = {
  name: 'register-with-clients',
  description: "add the router's MCP tools to the config of each installed client",
  async run(call) {
    const config = await call.config();
    if (!config?.plugins.some(({ name }) => name === 'mcp-outbound')) {
      if (!call.options.register) return { json: { registered: false } };
      throw new RouterError(
        'USAGE',
        'The config gives a client no tools to register. Add mcpOutbound to its plugins.',
      );
    }
    const { client: named } = call.options;
    const chosen = typeof named === 'string' ? named.split(/[,\s]+/).map(clientNamed) : installedClients();
    const relay = relayFor(config, call.launch);

    const clients = [];
    for (const client of chosen) {
      try {
        const registration = registrationWith(client, relay);
        const { file } = registration.config;
        clients.push({ name: client.name, file, registered: await offer(registration, relay, call) });
      } catch (error) {
        // One client's broken file must not keep the tools from the others.
        if (!(error instanceof RouterError)) throw error;
        call.note(String(error));
        clients.push({ name: client.name, registered: false, error: error.code });
      }
    }
    const registered = clients.every((client) => client.registered);
    const hasFailed = call.options.register === true && !registered;
    return {
      json: { registration: linesFor(CODEX, relay), registered, clients },
      exitStatus: hasFailed ? 2 : 0,
    };
  },
};

/** The part of `doctor` that checks how each installed client lists the router. */
export async function checkClients(call: CommandCall): Promise<Finding[]> {
  const relay = relayFor(await call.config(), call.launch);
  return installedClients().map((client) => checkRegistration(client, relay));
}
