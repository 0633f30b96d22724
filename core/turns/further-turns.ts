import { type Command, type End, withActivity } from '../log/state-machine.js';
import type { Activity } from '../model/activity.js';
import { copyOf } from '../model/json.js';
import { partsOf } from '../model/parts.js';
import type { Content, Message } from '../model/wire.js';
import { HeldMessage } from './attempt.js';
import type { BackendCalls } from './backend-calls.js';
import type { TurnControl } from './control.js';
import { CONTINUE, parkCommand } from './limits.js';
import type { Effect, TurnEvent } from './machine.js';
import { asStored, storedActivity, suffixOf } from './output.js';
import type { SteeringDelivery } from './steering.js';

const FURTHER_TURN = [{ text: 'The agent goes on with the new message.' }];

/** Performs the effects after which a backend may be called again for its task: `review` and `park`. */
export class FurtherTurns {
  constructor(
    private readonly control: TurnControl,
    private readonly calls: BackendCalls,
    private readonly steering: SteeringDelivery,
  ) {}

  async review(end: End): Promise<TurnEvent> {
    const { control } = this;
    const { writer, dependencies } = control;
    const { owner, hooks } = dependencies;
    const { claim } = await writer.write([
      { type: 'claim', owner, completed: { parts: end.parts, metadata: end.metadata } },
    ]);
    const followUps = claim?.followUps ?? 0;
    const progress = async (text: string, activity?: Activity): Promise<void> => {
      await writer.write(withActivity({ type: 'progress', parts: [{ text }] }, storedActivity(activity)));
    };
    // What the hook would review is about to change.
    if (this.steering.isWaiting) return this.followUp(end, { parts: [] }, claim?.followUps);
    let content: Content | undefined;
    try {
      content = await writer.retry(() =>
        hooks.task.review.promise({ turn: this.calls.backendTurn(), followUps, progress }),
      );
    } catch (error) {
      if (!control.state.stop) throw error;
      return { type: 'reviewed', result: { kind: 'stopped' } };
    }
    if (content === undefined) return { type: 'reviewed', result: { kind: 'yieldedEnd', end } };
    return this.followUp(end, content, followUps + 1);
  }

  async park({ error, hasBegun, isRecovered }: Extract<Effect, { type: 'park' }>): Promise<TurnEvent> {
    const { writer, dependencies } = this.control;
    const { attempt, instruction, park } = writer.task;
    // A private message was erased as its turn began, and is kept anew for another try.
    const isPrivateAgain = !hasBegun && instruction === undefined && attempt.isPrivate;
    const privateParts = isPrivateAgain ? this.calls.privatePartsOf(attempt.messageId) : undefined;
    if (isPrivateAgain && !privateParts) throw error;
    await writer.retry(() => dependencies.hooks.task.pause.promise(this.calls.backendTurn()));

    // The next call writes over an artifact that was left unfinished, and beside one that is finished.
    const { artifacts, claim } = await writer.write([]);
    if (artifacts.some(({ id, finished }) => finished && id.endsWith(suffixOf(claim?.rounds))))
      await writer.write(this.nextRound(claim?.followUps));
    // A recovery may have found only the failure from which the task was going on.
    const count = this.calls.output.hasProgressed || !park ? 1 : park.count + (isRecovered ? 0 : 1);
    const command = parkCommand(error, count, privateParts);
    return {
      type: 'parked',
      commands: hasBegun ? [{ type: 'instruct', message: this.instruction(CONTINUE) }, command] : [command],
    };
  }

  /** The task's message, with these words of the router's or a plugin's in place of its own. */
  private instruction(content: Content): Message {
    const { id, seq } = this.control.writer.task;
    return {
      ...this.calls.loaded.message.get(),
      messageId: `${id}-follow-up-${seq}`,
      parts: asStored(partsOf(content)).copy,
    };
  }

  /** Has the backend's next artifacts stand beside those so far. */
  private nextRound(followUps: number | undefined): Command[] {
    const { writer, dependencies } = this.control;
    const rounds = (writer.task.claim?.rounds ?? 0) + 1;
    return [
      { type: 'progress', metadata: { turns: rounds + 1 } },
      { type: 'claim', owner: dependencies.owner, followUps, rounds },
    ];
  }

  /** Sends the backend back to work on a task that it has completed. */
  private async followUp(end: End, content: Content, followUps: number | undefined): Promise<TurnEvent> {
    const { state, writer } = this.control;
    if (state.stop) return { type: 'reviewed', result: { kind: 'stopped' } };
    const message = this.instruction(content);
    await writer.write([
      { type: 'progress', parts: end.parts, metadata: end.metadata },
      ...this.nextRound(followUps),
      { type: 'progress', parts: this.steering.isWaiting ? FURTHER_TURN : undefined },
      { type: 'instruct', message },
    ]);
    Object.assign(this.calls.loaded, {
      message: new HeldMessage(copyOf(message)),
      question: undefined,
      isErased: false,
    });
    return { type: 'followedUp', canRecover: this.calls.loaded.backend.recover !== undefined };
  }
}
