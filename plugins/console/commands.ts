// `console` only talks to a router, so this file loads nothing of the core or the plugin.
import type { Command, CommandCall } from '../../core/index.js';
import type { Invitation } from './index.js';

async function openInBrowser(url: string, { note }: CommandCall): Promise<void> {
  try {
    await (await import('open')).default(url);
  } catch (error) {
    note(`No browser could be started (${String(error)}). Open the link yourself.`);
  }
}

export const openConsole: Command = {
  name: 'console',
  description: "open the operator's page: agents, live tasks, approvals and questions",
  options: { '--no-open': 'print the link, and start no browser' },
  async run(call) {
    // This throws unless at least one router runs.
    await call.client();
    const consoles = [];
    for (const client of await call.clients()) {
      const info = await client.info();
      if (!info) continue;
      const invitation = (await client.command('console')) as Invitation;
      consoles.push({ ...invitation, agents: info.agents, stateDir: client.stateDir });
    }
    if (call.json) return { json: { consoles } };

    for (const { url, agents } of consoles) {
      call.note(`The console of ${agents.join(', ')}:`);
      call.print(url);
      if (call.options.open && process.stdout.isTTY) await openInBrowser(url, call);
    }
    call.note('A link opens one tab, within two minutes. Run this command again for another.');
    return {};
  },
};
