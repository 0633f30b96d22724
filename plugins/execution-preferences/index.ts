import { isPeer } from '../../adapters/kits/agent/index.js';
import { defineFactory, type Plugin, type Preparation, RouterError, Type } from '../../core/index.js';
import { ALL_EFFORTS, allowedOf, choose, chooseBlindly, type Policy } from './decision.js';
import { notedIn, requestedIn, URI } from './request.js';

/** What the plugin offers others, as `host.services.get('preferences')`. */
export interface PreferencesService {
  /** The extension that a message names to choose a model. */
  uri: string;
  /** The ids of the agent's models that a message may choose. */
  modelsFor(agent: string): string[];
}

declare module '../../core/index.js' {
  interface Services {
    preferences: PreferencesService;
  }
}

const names = (description: string, fallback?: string[]) =>
  Type.Optional(Type.Array(Type.String({ minLength: 1 }), { minItems: 1, default: fallback, description }));

const Options = Type.Object({
  defaultModel: Type.Optional(
    Type.String({ minLength: 1, description: 'The model for a task that asks for none.' }),
  ),
  defaultReasoningEffort: Type.Optional(
    Type.String({ minLength: 1, description: 'The effort for a task that asks for none.' }),
  ),
  allowedModels: names('The only models that may run.'),
  allowedReasoningEfforts: names('The only efforts that may run.', ALL_EFFORTS),
});

const WHY = {
  requested_model_unavailable: 'The requested model is not offered or not allowed here.',
  requested_reasoning_effort_unavailable:
    'The requested reasoning effort is not supported by the model, or not allowed here.',
  no_allowed_model: "None of the agent's models is in allowedModels. Its operator has to correct that list.",
  no_allowed_reasoning_effort: 'The model supports none of allowedReasoningEfforts. Ask for another model.',
};

const unsupported = (): RouterError =>
  new RouterError(
    'EXECUTION_PREFERENCES_UNSUPPORTED',
    'The backend for this message takes no execution preferences. Send it without them.',
  );

function prepare({ backend, settings, metadata }: Preparation, policy: Policy): void {
  const requested = notedIn(metadata);
  if (requested && !backend.models) throw unsupported();
  const hasPolicy = Object.values<unknown>({ ...policy }).some((value) => value !== undefined);
  if (!requested && !(hasPolicy && backend.settings?.includes('model'))) return;

  const choice = backend.models ? choose(requested, policy, backend.models) : chooseBlindly(policy);
  const source = requested ? undefined : 'receiver-default';
  const decision = {
    requested: requested ?? null,
    ...choice,
    backend: backend.name.replace(/^codex-/, ''),
    source,
  };
  metadata.executionPreferences = { requested: requested ?? null, decision, source };
  if ('rejected' in choice)
    throw new RouterError('EXECUTION_PREFERENCE_UNAVAILABLE', `${WHY[choice.reason]} Nothing ran.`);
  Object.assign(settings, choice.effective);
}

/**
 * Lets a caller choose the model and the reasoning effort of a task, within the operator's limits.
 *
 * @example
 * plugins: [executionPreferences({ allowedReasoningEfforts: ['low', 'medium'] })]
 */
export const executionPreferences = defineFactory(Options, (policy): Plugin => ({
  name: 'execution-preferences',
  setup(router, host) {
    host.services.provide('preferences', {
      uri: URI,
      modelsFor: (agent) => allowedOf(router.describe(agent).models ?? [], policy).map(({ id }) => id),
    });
    router.hooks.card.tap('execution-preferences', ({ capabilities }, agent) => {
      if (router.describe(agent).models)
        capabilities.extensions.push({
          uri: URI,
          description: "Chooses a task's model and reasoning effort.",
          required: false,
        });
    });
    router.hooks.task.admit.tap('execution-preferences', (request) => {
      const requested = requestedIn(request);
      const backend = requested && router.describe(request.agent);
      if (!backend || isPeer(backend)) return;
      if (!backend.models) throw unsupported();
      if (request.isAnswer || request.message.taskId !== undefined) {
        throw new RouterError(
          'EXECUTION_PREFERENCES_CONTINUATION_UNSUPPORTED',
          "An answer cannot change its task's model. Send it without preferences.",
        );
      }
      request.metadata.executionPreferences = { requested };
    });
    router.hooks.task.prepare.tap('execution-preferences', (preparation) => prepare(preparation, policy));
  },
}));

export default executionPreferences;
