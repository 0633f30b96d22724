// The CLI imports this file by itself, so it imports nothing that loads a library.
import type { Part } from '../../../../core/index.js';
import { isRecord } from '../../../../core/model/json.js';

/** A question of an `Asker` has `isSecret`, and a form's field, at any depth, JSON Schema's `writeOnly`. */
const SECRET_MARK = /"(isSecret|writeOnly)":true/;

/** Whether the reply to a question should be private. An approval only quotes such marks, and asks for a decision. */
export function asksForSecret(parts: Part[]): boolean {
  return parts.some(
    ({ data }) => isRecord(data) && data.type !== 'approval' && SECRET_MARK.test(JSON.stringify(data)),
  );
}
