import type { BackendDescription, Message, StreamResponse, TaskStatus } from '../../../../../core/index.js';
import { acceptsMediaType } from '../../../../../core/model/parts.js';
import { isSchemaPart, schemaPart, URI } from './parts.js';
import { formFor } from './schemas.js';
import { objectionTo } from './validation.js';

/** A form's answer is a data part, so an agent that takes none has no forms. */
export function areOfferedBy({ inputModes = ['*/*'] }: BackendDescription): boolean {
  return acceptsMediaType(inputModes, 'application/json');
}

function addToMessage(message: Message): void {
  if (message.role !== 'ROLE_AGENT') return;
  if (!message.parts.some(isSchemaPart)) {
    const form = formFor(message.parts);
    if (!form || objectionTo(form.schema) !== undefined) return;
    message.parts = [...message.parts, schemaPart(form)];
  }
  message.extensions = [URI];
}

function addToStatus({ state, message }: TaskStatus): void {
  if (state === 'TASK_STATE_INPUT_REQUIRED' && message) addToMessage(message);
}

/**
 * Gives each question in an event its form, in place. Forms are not stored, so that each request decides for itself
 * whether it sees them.
 */
export function addTo(event: StreamResponse): void {
  if ('statusUpdate' in event) addToStatus(event.statusUpdate.status);
  if (!('task' in event)) return;
  addToStatus(event.task.status);
  event.task.history?.forEach(addToMessage);
}
