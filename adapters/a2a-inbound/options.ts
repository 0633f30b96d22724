import { type Static, Type } from '../../core/index.js';
import { HttpOptions, Port } from './http-options.js';

export const DEFAULT_PORT = 9910;

export const Options = Type.Object({
  agents: Type.Array(Type.String(), {
    minItems: 1,
    description: 'The agents to serve: the first at /, and each at /agents/<name>/.',
  }),
  port: Port({ default: DEFAULT_PORT, description: '0 picks a free port.' }),
  ...HttpOptions.properties,
  name: Type.Optional(Type.String({ minLength: 1, description: "The first agent's name on its card." })),
});
export type Options = Static<typeof Options>;
