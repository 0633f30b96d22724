import { MAX_SECONDS, type Problem, type Static, Type, VariableName } from '../../core/index.js';
import { EVENTS } from './notice.js';
import { isWebUrl } from './webhook.js';

export const DEFAULTS = { timeoutSeconds: 15, giveUpSeconds: 24 * 60 * 60 };

export const Options = Type.Object({
  url: Type.Optional(
    Type.Refine(
      Type.String({ description: 'The webhook to post to. Agents can read the config, so prefer urlEnv.' }),
      isWebUrl,
      () => 'must be a URL that starts with https:// or http://',
    ),
  ),
  urlEnv: Type.Optional(
    VariableName({ description: "The environment variable that holds the webhook's URL." }),
  ),
  command: Type.Optional(
    Type.Array(Type.String(), {
      minItems: 1,
      description: 'A program and its arguments, which no shell reads. It gets the JSON on stdin.',
    }),
  ),
  on: Type.Optional(
    Type.Array(Type.Enum(EVENTS), { minItems: 1, default: EVENTS, description: 'What to tell of.' }),
  ),
  includeText: Type.Optional(
    Type.Boolean({
      default: false,
      description:
        "Adds the caller, the context, and the start of the prompt and of the task's status message.",
    }),
  ),
  textOnly: Type.Optional(
    Type.Boolean({
      description: 'Posts no key but text. By default, only to Google Chat, which needs that.',
    }),
  ),
  timeoutSeconds: Type.Optional(
    Type.Number({
      exclusiveMinimum: 0,
      maximum: MAX_SECONDS,
      default: DEFAULTS.timeoutSeconds,
      description: 'How long one try may take.',
    }),
  ),
  giveUpSeconds: Type.Optional(
    Type.Number({
      minimum: 0,
      maximum: MAX_SECONDS,
      default: DEFAULTS.giveUpSeconds,
      description: 'How long a notification is tried before it is dropped.',
    }),
  ),
});
export type Options = Static<typeof Options>;

/** The mistakes that lie between options. */
export function problemsIn({ url, urlEnv, command, textOnly }: Options): Problem[] {
  if ([url, urlEnv, command].filter((given) => given !== undefined).length !== 1)
    return [{ path: '', message: 'needs one of url, urlEnv and command. For more, list notify again.' }];
  return command && textOnly ? [{ path: 'textOnly', message: 'is for a webhook, not for a command.' }] : [];
}
