import { existsSync } from 'node:fs';
import { failedFinding, type Finding } from '../../core/index.js';
import { ClientConfig } from './client-config.js';
import type { Client } from './clients.js';
import type { Fields } from './formats.js';
import { configOf, entryFor, type Flaw, isRelay, NAME } from './relay-entry.js';
import type { Relay } from './relay.js';

/** How one client's config lists the router, and how it should. */
export interface Registration {
  config: ClientConfig;
  name: string;
  /** `taken`: the name is that of another server, or of the relay of another config. */
  state: 'missing' | 'taken' | 'outdated' | 'current';
  entry: Fields;
  flaws: Flaw[];
}

/** The lines that a user would add by hand. They are made anew, since the user's own entry may hold a secret. */
export function linesFor(client: Client, relay: Relay, name = NAME): string {
  return client.format.stringify({ [client.table]: { [name]: entryFor(client, undefined, relay).entry } });
}

export function registrationWith(client: Client, relay: Relay): Registration {
  const files = client.files();
  const configs = files.filter((file) => existsSync(file)).map((file) => new ClientConfig(client, file));
  const relays = configs.flatMap((config) =>
    Object.entries(config.servers).flatMap(([name, entry]) =>
      isRelay(name, entry, relay) ? { config, name, entry, runs: configOf(client, entry, relay) } : [],
    ),
  );
  const ours =
    relays.find(({ runs }) => runs === relay.config) ??
    relays.find(({ runs }) => runs === undefined || !existsSync(runs));
  if (ours) {
    const { entry, flaws } = entryFor(client, ours.entry, relay);
    return { ...ours, state: flaws.length > 0 ? 'outdated' : 'current', entry, flaws };
  }
  const taken = configs.find(({ servers }) => NAME in servers);
  const config = taken ?? configs[0] ?? new ClientConfig(client, files[0]);
  const { entry } = entryFor(client, undefined, relay);
  return { config, name: NAME, state: taken ? 'taken' : 'missing', entry, flaws: [] };
}

/** Writes the entry, or throws an error that says what to write by hand. */
export function register({ config, name, state, entry }: Registration, relay: Relay): void {
  const { client } = config;
  const lines = linesFor(client, relay, name);
  if (state === 'taken')
    throw config.refusal(
      `has another ${client.table}.${name}`,
      `Remove or rename that, or edit it to say:\n\n${lines}`,
    );
  const paths = [...relay.launcher, relay.config ?? '', ...Object.values(relay.pinned)];
  const misread = paths.find((path) => client.placeholder?.test(path));
  if (misread !== undefined)
    throw config.refusal(
      `cannot name ${misread}, in which ${client.title} would see a variable`,
      'Rename that.',
    );
  config.write(name, entry, `Edit it to say:\n\n${lines}`);
}

function describe({ config, name, state, entry, flaws }: Registration, command: string): Omit<Finding, 'id'> {
  const { file, client } = config;
  const key = `${client.table}.${name}`;
  const note = (message: string) => ({ ok: true, warning: true, message });
  if (state === 'missing' || state === 'taken') {
    const first = state === 'taken' ? `rename its other ${key} and ` : '';
    return note(
      `${file} does not list the router. For ${client.title} to delegate, ${first}run \`${command}\`.`,
    );
  }
  const listed = `${file} lists the router as ${key}`;
  if (entry.enabled === false) return note(`${listed}, but has it turned off.`);
  if (state === 'current') return { ok: true, message: `${listed}.` };
  const message = `${listed}, but that is out of date: ${flaws.map(({ text }) => text).join('; ')}. Run \`${command}\`.`;
  return flaws.some(({ breaks }) => breaks)
    ? { ok: false, code: 'REGISTRATION_OUTDATED', message }
    : note(message);
}

/** Whether the client would start the relay as it has to, and for this config. */
export function checkRegistration(client: Client, relay: Relay): Finding {
  const id = `${client.name.replace('-', '_')}_registration`;
  const named = relay.config === relay.userConfig ? '' : ` --config ${JSON.stringify(relay.config)}`;
  try {
    return { id, ...describe(registrationWith(client, relay), `a2a-router init --register${named}`) };
  } catch (error) {
    return failedFinding(id, error);
  }
}
