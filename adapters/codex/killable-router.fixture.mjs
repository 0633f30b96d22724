// A router of the built package in a process of its own, which sends Codex one prompt.
import { createRouter } from 'a2a-router';
import * as adapters from 'a2a-router/adapters';

const [stateDir, factory, options, text] = process.argv.slice(2);
const agents = { agent: { backend: adapters[factory](JSON.parse(options)) } };
const router = await createRouter({ stateDir, agents, logLevel: 'error' });
await router.send(
  { message: { messageId: 'first', role: 'ROLE_USER', parts: [{ text }] } },
  { agent: 'agent' },
);
