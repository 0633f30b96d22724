import { randomUUID } from 'node:crypto';
import { shellWord } from '../../../adapters/kits/agent/shell-word.js';
import { errors, hasCode, isAsking, isTerminal, RouterError } from '../../../core/control/index.js';
import type { SendParams, TaskEvent } from '../../../core/index.js';
import { exit } from '../../exit.js';
import { type Connection, connectTo, connectToUrl, isUrl, type Place } from '../../lookup/connection.js';
import { routersOf } from '../../lookup/routers.js';
import { EXIT } from '../../output/exit-status.js';
import { CommandError } from '../../output/failure.js';
import { artifactOf } from '../../output/patch.js';
import { follow, TaskView } from '../../output/task-view.js';
import { note, print, printJson, typedLine } from '../../output/terminal.js';
import { messageOf, type MessageOptions } from './message.js';
import { promptOf } from './prompt.js';
import { Waiting } from './waiting.js';

interface SendOptions extends Place, MessageOptions {
  json?: boolean;
  wait: boolean;
  /** In milliseconds, as is `reconnect`. */
  timeout?: number;
  reconnect: number;
}

async function connectionFor(to: string, { config, tokenEnv }: SendOptions): Promise<Connection> {
  if (isUrl(to)) return connectToUrl(to, tokenEnv);
  if (/[:.]/.test(to))
    throw new RouterError('NO_AGENT', `"${to}" is no agent's name. A URL starts with http:// or https://.`);
  const routers = await routersOf(config);
  const router = routers.find(({ info }) => info?.agents.includes(to));
  if (router) return connectTo(router, config);
  const agents = routers.flatMap(({ info }) => info?.agents ?? []);
  throw agents.length > 0
    ? errors.agentNotFound(to, agents)
    : errors.routerNotRunning(routers[0]?.client.stateDir ?? '');
}

/** Sends once, and names the task as soon as there is one. */
async function* sent(
  to: string,
  connection: Connection,
  message: SendParams['message'],
  { wait, timeout }: SendOptions,
): AsyncGenerator<TaskEvent> {
  // An agent that does not stream would else name its task only when that has ended.
  const early = (!wait || timeout !== undefined) && { returnImmediately: true };
  let isNamed = message.taskId !== undefined;
  for await (const event of connection.send({ message, configuration: { historyLength: 0, ...early } }, to)) {
    if ('task' in event && event.task.id && !isNamed && wait) note(`Task ${event.task.id}`);
    isNamed = true;
    yield event;
  }
}

/** A message that came too late for its task can go on with the conversation as a new one. */
async function noteContextOf(taskId: string, connection: Connection): Promise<void> {
  const { status, contextId } = await connection.getTask(taskId);
  if (isTerminal(status.state))
    note(`To go on with its conversation, give --context ${shellWord(contextId)} in place of --task.`);
}

async function exchange(
  to: string,
  connection: Connection,
  message: SendParams['message'],
  options: SendOptions,
): Promise<TaskView> {
  const view = new TaskView();
  const waiting = new Waiting(connection, view, options.reconnect);
  const noteUnfinished = (): void => {
    if (!view.task || view.exitStatus !== EXIT.noResult) return;
    const watch = `a2a-router tasks watch ${view.task.id}${connection.flags}`;
    note(
      `The task may still be running, so sending it again could run it twice. To follow it, run \`${watch}\``,
    );
  };
  const leave = (): void => {
    note('');
    noteUnfinished();
    exit(130);
  };
  process.once('SIGINT', leave);
  const over = new AbortController();
  try {
    const followed = follow(
      waiting.events(sent(to, connection, message, options)),
      view,
      options.json,
      connection,
    );
    const { timeout } = options;
    await (timeout === undefined
      ? followed
      : Promise.race([followed, waiting.limitTo(timeout, over.signal)]));
    return view;
  } catch (error) {
    if (!view.task && hasCode(error, 'ROUTER_GONE'))
      note(
        `It may have the message. To find its task, repeat the command with --message-id ${message.messageId}`,
      );
    if (message.taskId && hasCode(error, 'TASK_NOT_ASKING')) await noteContextOf(message.taskId, connection);
    if (!view.task || !(error instanceof RouterError)) throw error;
    throw new CommandError(error.code, error.message, { taskId: view.task.id });
  } finally {
    over.abort();
    noteUnfinished();
    process.off('SIGINT', leave);
  }
}

async function handOver(
  events: AsyncIterable<TaskEvent>,
  connection: Connection,
  json = false,
): Promise<number> {
  const view = new TaskView();
  for await (const event of events) {
    view.add(event);
    break;
  }
  const { task, reply } = view;
  if (json) printJson(task ? { task } : { message: reply });
  else print(task?.id ?? view.answer);
  if (task && !json) note(`To follow it, run \`a2a-router tasks watch ${task.id}${connection.flags}\``);
  return view.exitStatus === EXIT.noResult ? EXIT.ok : view.exitStatus;
}

export async function send(to: string, words: string[], options: SendOptions): Promise<number> {
  const prompt = await promptOf(words);
  const connection = await connectionFor(to, options);
  const message = await messageOf(prompt.text, options, connection);
  if (!options.wait) return handOver(sent(to, connection, message, options), connection, options.json);
  let view = await exchange(to, connection, message, options);

  const canPrompt =
    process.stdin.isTTY && process.stderr.isTTY && !process.stdin.readableEnded && !options.json;
  while (canPrompt && view.task && isAsking(view.task.status.state)) {
    const text = await typedLine('> ');
    if (!text) break;
    const metadata = { inReplyTo: view.task.status.message?.messageId };
    view = await exchange(
      to,
      connection,
      { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], taskId: view.task.id, metadata },
      options,
    );
  }

  if (options.json) printJson(view.task ? { task: view.task } : { message: view.reply });
  else if (view.task && isAsking(view.task.status.state))
    note(`Answer with: a2a-router send ${to} --task ${view.task.id} "..."`);
  if (view.exitStatus !== EXIT.ok) return view.exitStatus;
  if (options.schema !== undefined && !(view.task && artifactOf(view.task, 'output'))) {
    note(`${to} has done the work, but does not take --schema: its answer was not held to it.`);
    return EXIT.failed;
  }
  return prompt.lacksInput() ? EXIT.lackedInput : EXIT.ok;
}
