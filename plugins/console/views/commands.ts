import type { ActivityUpdate } from '../../../core/index.js';
import type { Command } from '../api/index.js';

/** Gives each command of a task its place in the list, which it keeps as it goes on. */
export class CommandOrder {
  private readonly firsts = new Map<string, { position: number; time: string }>();

  /** The command that an activity tells of, if any. */
  place({ activity, timestamp }: ActivityUpdate): { command: Command; position: number } | undefined {
    if (activity.kind !== 'command') return undefined;
    const { id, command, state, exitCode, output } = activity;
    const first = this.firsts.get(id) ?? { position: this.firsts.size, time: timestamp };
    this.firsts.set(id, first);
    return { command: { time: first.time, command, state, exitCode, output }, position: first.position };
  }

  /** The commands after all of a task's activities so far. */
  list(updates: ActivityUpdate[]): Command[] {
    const commands: Command[] = [];
    for (const update of updates) {
      const placed = this.place(update);
      if (placed) commands[placed.position] = placed.command;
    }
    return commands;
  }
}
