import type { Metadata, Part } from '../model/wire.js';
import type { Entry, Steering, TaskRecord } from './records.js';

/** The messages that have not been given to the backend, oldest first. */
export function waitingSteering({ steering = [] }: TaskRecord): Steering[] {
  return steering.filter(({ offeredAt }) => offeredAt === undefined);
}

type DeliveryEntry = Extract<Entry, { kind: 'delivery' }>;

const isFinal = ({ state }: DeliveryEntry): boolean => state === 'delivered' || state === 'dropped';

export function steeringAfter(before: Steering[], entry: DeliveryEntry & { seq: number }): Steering[] {
  return before.flatMap((one) => {
    if (!entry.messages.includes(one.seq)) return one;
    return isFinal(entry) ? [] : { ...one, offeredAt: entry.state === 'offered' ? entry.seq : undefined };
  });
}

/** The steering messages that these entries are done with, by their `seq`. */
export function finishedSteering(entries: Entry[]): number[] {
  return entries.flatMap((entry) => (entry.kind === 'delivery' && isFinal(entry) ? entry.messages : []));
}

/** What the end of a task says of the messages that its agent is not known to have had. */
export function undeliveredReport(steering: Steering[]): { parts: Part[]; metadata: Metadata } {
  const [undelivered = [], unconfirmed = []] = [false, true].map((isOffered) =>
    steering.filter((one) => (one.offeredAt !== undefined) === isOffered).map(({ messageId }) => messageId),
  );
  const note = ({ length }: string[], fate: string): Part[] =>
    length > 0
      ? [{ text: `${length} later ${length > 1 ? 'messages' : 'message'} to this task ${fate} the agent.` }]
      : [];
  return {
    parts: [...note(undelivered, 'did not reach'), ...note(unconfirmed, 'may not have reached')],
    metadata: { steering: { undelivered, unconfirmed } },
  };
}
