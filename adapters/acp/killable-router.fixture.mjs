// A router of the built package in a process of its own, which sends its ACP agent one prompt.
import { createRouter } from 'a2a-router';
import { acp } from 'a2a-router/adapters';
import { gitWorktrees } from 'a2a-router/plugins';

const [stateDir, options, text, worktrees] = process.argv.slice(2);
const agents = { agent: { backend: acp(JSON.parse(options)) } };
const plugins = worktrees ? [gitWorktrees(JSON.parse(worktrees))] : [];
const router = await createRouter({ stateDir, agents, plugins, logLevel: 'error' });
await router.send(
  { message: { messageId: 'first', role: 'ROLE_USER', parts: [{ text }] } },
  { agent: 'agent' },
);
