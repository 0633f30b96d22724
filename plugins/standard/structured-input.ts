import { forms } from '../../adapters/kits/agent/index.js';
import { type Plugin, RouterError } from '../../core/index.js';

const NAME = 'structured-input';

/** Declares A2A's Structured Input extension, and tells backends which messages have asked for it. */
export const structuredInput: Plugin = {
  name: NAME,
  setup(router) {
    // It comes after the extensions that say what is special about the agent.
    router.hooks.card.tap({ name: NAME, stage: 1 }, ({ capabilities }, agent) => {
      const isDeclared = capabilities.extensions.some(({ uri }) => uri === forms.URI);
      if (isDeclared || !forms.areOfferedBy(router.describe(agent))) return;
      capabilities.extensions.push({
        uri: forms.URI,
        description: 'Approvals and questions come with a JSON Schema for their answer.',
        params: { jsonschema_draft: '2020-12' },
      });
    });

    router.hooks.task.admit.tap(NAME, ({ message, extensions, baggage, isAnswer }) => {
      // It would start or steer a turn, whose agent might read it as consent.
      if (!isAnswer && message.parts.some(forms.isInputPart))
        throw new RouterError(
          'TASK_NOT_ASKING',
          'No question is open, so this answer to a form was not passed on.',
        );
      if (extensions.includes(forms.URI) || forms.isUsedBy(message)) baggage[forms.BAGGAGE_KEY] = 'true';
      // Baggage travels on, and this was true only of an earlier caller.
      else if (forms.BAGGAGE_KEY in baggage) Reflect.deleteProperty(baggage, forms.BAGGAGE_KEY);
    });
  },
};
