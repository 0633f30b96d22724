import { findStateDirs } from '../config-schema/index.js';
import { ControlClient, type RouterInfo } from '../core/index.js';

export interface KnownRouter {
  client: ControlClient;
  /** Set if it runs. */
  info: RouterInfo | undefined;
}

/** The routers that a command covers: the config's, or with no config both default ones. */
export async function routersOf(config: string | undefined): Promise<KnownRouter[]> {
  const clients = (await findStateDirs(config)).map((stateDir) => new ControlClient(stateDir));
  return Promise.all(clients.map(async (client) => ({ client, info: await client.info() })));
}
