import { assume, demand } from '../check.js';
import { newId, type Session } from '../session.js';
import type { Reply } from '../wire/client.js';
import { at, type JsonObject, textAt } from '../wire/json.js';
import { stateOf } from '../wire/states.js';
import type { BindingCheck } from './binding-check.js';

const URI =
  'https://github.com/phamviet86/codex-a2a-gateway/blob/main/docs/execution-preferences-extension-v1.md';

function sendPreferring(
  session: Session,
  executionPreferences: JsonObject,
  extensions = [URI],
): Promise<Reply> {
  const { server } = session;
  const isDeclared = server.extensions.some((item) => textAt(item, 'uri') === URI);
  assume(isDeclared, 'the card does not declare execution preferences');
  const message = session.message('complete', { extensions, metadata: { executionPreferences } });
  const headers = { 'a2a-extensions': [...server.requiredExtensions, URI].join(',') };
  return session.send(message, undefined, { headers });
}

export const preferenceChecks: BindingCheck[] = [
  {
    id: 'preferences.partial-use',
    section: 'preferences.md',
    level: 'MUST',
    title: 'Preferences that the message does not declare, or that name nothing, are refused',
    async run(session) {
      const undeclared = await sendPreferring(session, { model: newId() }, []);
      demand(undeclared.error, 'an error for preferences without message.extensions', undeclared);
      const empty = await sendPreferring(session, {});
      demand(empty.error, 'an error for empty preferences', empty);
    },
  },
  {
    id: 'preferences.exact',
    section: 'preferences.md',
    level: 'MUST',
    title: 'An exact wish for a model that does not exist fails the task',
    async run(session) {
      const reply = await sendPreferring(session, { model: newId(), require_exact: true });
      demand(stateOf(at(reply.result, 'task')) === 'TASK_STATE_FAILED', 'TASK_STATE_FAILED', reply);
    },
  },
  {
    id: 'preferences.fallback',
    section: 'preferences.md',
    level: 'MUST',
    title: 'Another model stands in for one that does not exist, and the task says so',
    on: 'first',
    turns: 1,
    async run(session) {
      const model = newId();
      const reply = await sendPreferring(session, { model });
      const decision = at(reply.result, 'task.metadata.executionPreferences.decision');
      const effective = textAt(decision, 'effective.model');
      demand(effective && effective !== model, 'another model in decision.effective', reply);
      demand(at(decision, 'fallbackApplied') === true, 'decision.fallbackApplied', reply);
    },
  },
];
