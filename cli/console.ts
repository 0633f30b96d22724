import { errors, messageOf } from '../core/control/index.js';
import type { Invitation } from '../plugins/console/index.js';
import { EXIT } from './output/exit-status.js';
import { routersOf } from './lookup/routers.js';
import { note, print, printJson } from './output/terminal.js';

interface Options {
  config?: string;
  json?: boolean;
  open: boolean;
}

async function openInBrowser(url: string): Promise<void> {
  try {
    await (await import('open')).default(url);
  } catch (error) {
    note(`No browser could be started (${messageOf(error)}). Open the link yourself.`);
  }
}

export async function openConsole(options: Options): Promise<number> {
  const routers = await routersOf(options.config);
  const consoles = [];
  for (const { client, info } of routers) {
    if (!info) continue;
    const invitation = (await client.command('console')) as Invitation;
    consoles.push({ ...invitation, agents: info.agents, stateDir: client.stateDir });
  }
  if (consoles.length === 0)
    throw errors.routerNotRunning(routers.map(({ client }) => client.stateDir).join(' or '));

  if (options.json) {
    printJson({ consoles });
    return EXIT.ok;
  }
  for (const { url, agents } of consoles) {
    note(`The console of ${agents.join(', ')}:`);
    print(url);
    if (options.open && process.stdout.isTTY) await openInBrowser(url);
  }
  note('A link opens one tab, within two minutes. Run this command again for another.');
  return EXIT.ok;
}
