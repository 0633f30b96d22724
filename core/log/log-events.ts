import { copyOf } from '../model/json.js';
import type { LogEvent } from '../model/log-event.js';
import type { LogEntry } from './records.js';

/** Tells what a task's entries mean, without what only the router and the backend may see. Give it all of them, in order. */
export class LogEvents {
  private owner: string | undefined;
  private readonly steeringIds = new Map<number, string>();

  of(entry: LogEntry): LogEvent[] {
    switch (entry.kind) {
      case 'message':
        return [{ type: 'message', message: copyOf(entry.message), sender: entry.sender ?? 'caller' }];
      case 'steer': {
        const { seq, message, sender = 'caller', timestamp } = entry;
        this.steeringIds.set(seq, message.messageId);
        return [{ type: 'steering', message: copyOf(message), sender, timestamp }];
      }
      case 'delivery':
        return entry.messages
          .flatMap((seq) => this.steeringIds.get(seq) ?? [])
          .map((messageId) => ({ type: 'delivery', messageId, state: entry.state }));
      case 'status': {
        const { status, metadata, repeatsActivity = false } = entry;
        return [{ type: 'status', status: copyOf(status), metadata: copyOf(metadata), repeatsActivity }];
      }
      case 'activity':
        return [{ type: 'activity', activity: copyOf(entry.activity), timestamp: entry.timestamp }];
      case 'instruction':
        return [{ type: 'furtherTurn' }];
      case 'claim': {
        const before = this.owner;
        this.owner = entry.claim.owner;
        return before === undefined || before === this.owner ? [] : [{ type: 'takeover' }];
      }
      case 'cancel':
        return [{ type: 'cancelRequest' }];
      default:
        return [];
    }
  }
}
