import { randomUUID } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type LoadedConfig, loadFile, loadInbound, loadOutbound } from '../../config-schema/index.js';
import { firstSet } from '../../config-schema/variables.js';
import { ControlClient, isAsking, type SendParams } from '../../core/index.js';
import { chosenConfig } from '../lookup/chosen-config.js';
import { EXIT } from '../output/exit-status.js';
import { follow, TaskView } from '../output/task-view.js';
import { note, printJson } from '../output/terminal.js';
import { runStopSteps } from '../plugin-commands/run.js';

const MESSAGE = 'This is a connection test. Use no tool, and reply with the single word: ok';

interface Flags {
  config?: string;
  agent?: string;
  conversationKey?: string;
  json?: boolean;
}

async function load({ config, agent }: Flags): Promise<LoadedConfig> {
  const file = await chosenConfig(config);
  if (file) return loadFile(file);
  const isCodex = agent === undefined ? firstSet('CODEX_WORKSPACE_ROOT') !== undefined : agent === 'codex';
  return isCodex ? loadInbound() : loadOutbound();
}

/** The user's own state is left alone, since a router on it would also take up the tasks that wait there. */
async function throughOwnRouter(
  loaded: LoadedConfig,
  agent: string,
  params: SendParams,
  view: TaskView,
  quiet?: boolean,
): Promise<void> {
  const stateDir = await mkdtemp(join(tmpdir(), 'a2a-smoke-'));
  const plugins = loaded.config.plugins?.filter(({ opensPort }) => !opensPort);
  try {
    const router = await loaded.start({}, { ...loaded.config, stateDir, plugins, logLevel: 'warn' });
    process.once('SIGINT', () => void router.stop());
    try {
      await follow(router.stream(params, { agent, activities: true }), view, quiet);
      if (view.task && isAsking(view.task.status.state)) await router.cancelTask({ id: view.task.id });
      if (view.task) await router.contexts.close(view.task.contextId, { agent });
    } finally {
      await router.stop();
    }
  } finally {
    await runStopSteps(new ControlClient(stateDir));
    await rm(stateDir, { recursive: true, force: true });
  }
}

export async function smoke(words: string[], flags: Flags): Promise<number> {
  const loaded = await load(flags);
  const { agent = Object.keys(loaded.config.agents)[0] ?? '', conversationKey: contextId, json } = flags;
  const parts = [{ text: words.join(' ') || MESSAGE }];
  const params: SendParams = { message: { messageId: randomUUID(), role: 'ROLE_USER', parts, contextId } };
  const client = new ControlClient(loaded.stateDir);
  const isRunning = (await client.info()) !== undefined;
  note(
    `Sending one real task to ${agent}, through ${isRunning ? 'the running router' : 'a router that is started for it'}.`,
  );

  const view = new TaskView();
  if (isRunning) await follow(client.stream(params, agent, { activities: true }), view, json);
  else await throughOwnRouter(loaded, agent, params, view, json);
  if (json) printJson({ ok: view.exitStatus === EXIT.ok, task: view.task, message: view.reply });
  return view.exitStatus === EXIT.ok || view.exitStatus === EXIT.noResult ? view.exitStatus : EXIT.failed;
}
