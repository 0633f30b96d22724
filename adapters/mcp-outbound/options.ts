import { type Static, Type } from '../../core/index.js';
import { HttpOptions, Port } from '../kits/http/index.js';

export const DEFAULTS = {
  timeoutSeconds: 60,
  autoWaitSeconds: 15,
  syncWaitSeconds: 30,
  maxMessageChars: 32_768,
  maxFileBytes: 5 * 1024 * 1024,
};

const seconds = (fallback: number, description: string) =>
  Type.Optional(Type.Number({ exclusiveMinimum: 0, maximum: 300, default: fallback, description }));

export const Options = Type.Object({
  agents: Type.Array(Type.String(), { minItems: 1, description: 'The agents that get tools.' }),
  timeoutSeconds: seconds(DEFAULTS.timeoutSeconds, "The default of a chat's timeout."),
  autoWaitSeconds: seconds(DEFAULTS.autoWaitSeconds, 'The longest wait of a chat in auto mode.'),
  syncWaitSeconds: seconds(DEFAULTS.syncWaitSeconds, 'The longest wait of a chat in sync mode.'),
  maxMessageChars: Type.Optional(
    Type.Integer({ minimum: 1, default: DEFAULTS.maxMessageChars, description: 'The longest message.' }),
  ),
  maxFileBytes: Type.Optional(
    Type.Integer({
      minimum: 0,
      maximum: 64 * 1024 * 1024,
      default: DEFAULTS.maxFileBytes,
      description: "The size of a chat's files together. With 0 it takes none.",
    }),
  ),
  port: Port({ description: 'Also serves Streamable HTTP, at /mcp on this port.' }),
  ...HttpOptions.properties,
});
export type Options = Static<typeof Options>;
