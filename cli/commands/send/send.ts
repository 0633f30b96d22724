import { randomUUID } from 'node:crypto';
import { errors, isAsking, RouterError } from '../../../core/control/index.js';
import type { SendParams, TaskEvent } from '../../../core/index.js';
import { EXIT } from '../../output/exit-status.js';
import { promptOf } from './prompt.js';
import { routersOf } from '../../lookup/routers.js';
import { follow, TaskView } from '../../output/task-view.js';
import { note, printJson, typedLine } from '../../output/terminal.js';

interface SendOptions {
  config?: string;
  context?: string;
  task?: string;
  messageId?: string;
  tokenEnv?: string;
  json?: boolean;
}

function tokenIn(variable: string | undefined): string | undefined {
  const token = variable && process.env[variable]?.trim();
  if (variable === undefined || token) return token;
  throw new RouterError(
    'NO_TOKEN',
    'The variable that --token-env names is unset or empty. Give its name, not the token.',
  );
}

async function open(to: string, params: SendParams, options: SendOptions): Promise<AsyncIterable<TaskEvent>> {
  if (/^https?:\/\//i.test(to))
    return (await import('../../../adapters/index.js')).sendToPeer(to, params, tokenIn(options.tokenEnv));

  if (/[:.]/.test(to))
    throw new RouterError('NO_AGENT', `"${to}" is no agent's name. A URL starts with http:// or https://.`);
  const routers = await routersOf(options.config);
  const router = routers.find(({ info }) => info?.agents.includes(to));
  if (router) return router.client.stream(params, to, { activities: true });
  const agents = routers.flatMap(({ info }) => info?.agents ?? []);
  throw agents.length > 0
    ? errors.agentNotFound(to, agents)
    : errors.routerNotRunning(routers[0]?.client.stateDir ?? '');
}

async function exchange(to: string, message: SendParams['message'], options: SendOptions): Promise<TaskView> {
  const events = await open(to, { message, configuration: { historyLength: 0 } }, options);
  const view = new TaskView();
  const noteUnfinished = (): void => {
    if (!view.task || view.exitStatus !== EXIT.noResult) return;
    note(
      URL.canParse(to)
        ? `The task may still be running at ${to}. Sending the message again could run it twice.`
        : `The task may still be running. To follow it, run \`a2a-router tasks watch ${view.task.id}\``,
    );
  };
  const leave = (): void => {
    note('');
    noteUnfinished();
    process.exit(130);
  };
  process.once('SIGINT', leave);
  await follow(events, view, options.json).finally(noteUnfinished);
  process.off('SIGINT', leave);
  return view;
}

export async function send(to: string, words: string[], options: SendOptions): Promise<number> {
  const { context: contextId, task: taskId, messageId = randomUUID() } = options;
  const role = 'ROLE_USER';
  const prompt = await promptOf(words);
  let view = await exchange(
    to,
    { messageId, role, parts: [{ text: prompt.text }], contextId, taskId },
    options,
  );

  const canPrompt =
    process.stdin.isTTY && process.stderr.isTTY && !process.stdin.readableEnded && !options.json;
  while (canPrompt && view.task && isAsking(view.task.status.state)) {
    const text = await typedLine('> ');
    if (!text) break;
    const metadata = { inReplyTo: view.task.status.message?.messageId };
    view = await exchange(
      to,
      { messageId: randomUUID(), role, parts: [{ text }], taskId: view.task.id, metadata },
      options,
    );
  }

  if (options.json) printJson(view.task ? { task: view.task } : { message: view.reply });
  else if (view.task && isAsking(view.task.status.state))
    note(`Answer with: a2a-router send ${to} --task ${view.task.id} "..."`);
  return view.exitStatus === EXIT.ok && prompt.lacksInput() ? EXIT.lackedInput : view.exitStatus;
}
