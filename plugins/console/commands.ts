// `console` only talks to a router, so this file loads nothing of the core or the plugin.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Command, CommandCall } from '../../core/index.js';
import { type Invitation, SESSIONS_FILE } from './api/session.js';

async function openInBrowser(url: string, { note }: CommandCall): Promise<void> {
  try {
    await (await import('open')).default(url);
  } catch (error) {
    note(`No browser could be started (${String(error)}). Open the link yourself.`);
  }
}

async function signOut(call: CommandCall): Promise<{ json?: object }> {
  for (const client of await call.clients()) {
    // First, so that a router which does not run, or starts just now, finds no session.
    await rm(join(client.stateDir, SESSIONS_FILE), { force: true });
    if (await client.info()) await client.command('console-sign-out');
  }
  if (call.json) return { json: { signedOut: true } };
  call.print("The console's sessions have ended.");
  return {};
}

export const openConsole: Command = {
  name: 'console',
  description: "open the operator's page: agents, live tasks, approvals and questions",
  options: {
    '--no-open': 'print the link, and start no browser',
    '--sign-out': 'end the sessions of all browsers',
  },
  async run(call) {
    if (call.options.signOut) return signOut(call);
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
    call.note('A link works once, within two minutes, and signs that browser in for up to seven days.');
    return {};
  },
};
