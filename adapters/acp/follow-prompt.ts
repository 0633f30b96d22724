import { EventEmitter, on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ContentBlock, PromptResponse } from '@agentclientprotocol/sdk';
import { type BackendEvent, errors } from '../../core/index.js';
import { deferred, progress } from '../kits/agent/index.js';
import { type Connection, type Listener, NOT_ANSWERED } from './agent/connection.js';
import { type Approvals, choose } from './approvals/approvals.js';
import { promptFor } from './approvals/permission-prompt.js';
import { acpErrors, Refusal } from './errors.js';
import type { Transcript } from './transcript/transcript.js';

/** An agent that ignores a cancel can still be ended within the ten seconds that the router gives a backend. */
const CANCEL_MS = 4000;
const OPEN_CALLS_MS = 1000;

export interface PromptPlan {
  connection: Connection;
  sessionId: string;
  /** Made only for sending, so that a task that waits does not hold it. */
  blocks(): ContentBlock[];
  transcript: Transcript;
  approvals: Approvals;
  workspace: string;
  signal: AbortSignal;
  /** Called for whatever the agent sends about the prompt. */
  onLife(): void;
  /** Whether a process runs that the agent may have started for it. */
  runsCommands(): Promise<boolean>;
}

/** Something that the agent has said. Steps are taken in order, so that a question follows what led to it. */
type Step = () => BackendEvent[];

function listenerFor(plan: PromptPlan, take: (step: Step) => void, over: AbortSignal): Listener {
  const { transcript, approvals, workspace } = plan;
  return {
    update(update) {
      plan.onLife();
      take(() => {
        approvals.heard(update);
        return transcript.eventsFor(update);
      });
    },
    permission({ toolCall, options }, withdrawn) {
      if (over.aborted) return Promise.resolve(NOT_ANSWERED);
      plan.onLife();
      const response = deferred<typeof NOT_ANSWERED>();
      take(() => {
        const call = transcript.merged(toolCall);
        const prompt = promptFor(call, workspace);
        if (options.some(({ kind }) => kind === 'allow_once')) {
          const closed = AbortSignal.any([withdrawn, over]);
          void approvals.ask(toolCall.toolCallId, prompt, options, closed).then((answer) => {
            if (approvals.refused && !closed.aborted && !plan.signal.aborted)
              take(() => transcript.decline(call));
            response.resolve(answer);
          });
          return [];
        }
        approvals.refused = true;
        approvals.stopped(toolCall.toolCallId);
        response.resolve(choose(options, 'reject_once'));
        return [
          ...progress(`A request was refused, since it cannot be allowed just once. ${prompt.summary}`),
          ...transcript.decline(call),
        ];
      });
      return response.promise;
    },
  };
}

/** A tool call that never reports its end would hide a stall. It is over if the model has gone on, and no command runs. */
async function watchOpenCalls(
  plan: PromptPlan,
  take: (step: Step) => void,
  over: AbortSignal,
): Promise<void> {
  const { openCalls } = plan.transcript;
  for (;;) {
    await sleep(OPEN_CALLS_MS, undefined, { signal: over, ref: false });
    if (openCalls.hasOvertaken && !(await plan.runsCommands())) take(() => openCalls.giveUpOvertaken());
  }
}

/** Sends one prompt, yields its events and returns its response. If it does not stop when told, the agent is marked stale. */
export async function* followPrompt(plan: PromptPlan): AsyncGenerator<BackendEvent, PromptResponse> {
  const { connection, sessionId, signal } = plan;
  const queue = new EventEmitter();
  const steps = on(queue, 'step', { close: ['end'] }) as AsyncIterable<[Step]>;
  const over = new AbortController();
  const ignored = deferred<never>();

  const take = (step: Step): void => void queue.emit('step', step);
  const listener = listenerFor(plan, take, over.signal);
  const response = Promise.race([connection.prompt(sessionId, plan.blocks(), listener), ignored.promise]);
  const settled = response.catch(() => undefined).then(() => queue.emit('end'));
  const cancel = (): void => {
    connection.cancel(sessionId);
    void sleep(CANCEL_MS, undefined, { ref: false }).then(() => ignored.reject(errors.stopUnconfirmed()));
  };

  watchOpenCalls(plan, take, over.signal).catch(() => undefined);
  signal.addEventListener('abort', cancel);
  try {
    for await (const [step] of steps) yield* step();
    const result = await response;
    const isGemini = connection.hello.agentInfo?.name === 'gemini-cli';
    if (isGemini && result.stopReason === 'end_turn' && !signal.aborted && plan.transcript.lacksUsage(result))
      throw acpErrors.turnFailed("its model's response broke off");
    return result;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw error.limit ? acpErrors.atLimit(error.limit, error.message) : acpErrors.turnFailed(error.message);
  } finally {
    signal.removeEventListener('abort', cancel);
    over.abort();
    if (connection.isPrompting(sessionId) && !signal.aborted) cancel();
    await settled;
    connection.stale ||= connection.isPrompting(sessionId);
  }
}
