import { schemas, type Static, Type, VariableName } from '../../core/index.js';
import { HttpOptions, Port } from '../kits/http/index.js';

export const DEFAULT_PORT = 9910;

const Text = Type.Optional(Type.String({ minLength: 1 }));
const Skills = Type.Optional(
  Type.Array(Type.Object(schemas.Skill.properties, { additionalProperties: false }), { minItems: 1 }),
);

const CardOptions = Type.Object(
  {
    name: Text,
    description: Text,
    version: Text,
    documentationUrl: Text,
    iconUrl: Text,
    provider: Type.Optional(
      Type.Object({ organization: Type.String(), url: Type.String() }, { additionalProperties: false }),
    ),
    skills: Skills,
    extendedSkills: Skills,
  },
  { additionalProperties: false },
);

export const Options = Type.Object({
  agents: Type.Array(Type.String(), {
    minItems: 1,
    description: 'The agents to serve: the first at /, and each at /agents/<name>/.',
  }),
  port: Port({ default: DEFAULT_PORT, description: '0 picks a free port.' }),
  ...HttpOptions.properties,
  grpcPort: Port({ description: 'Also serves gRPC, on this port.' }),
  grpcPublicAddress: Type.Optional(
    Type.String({
      minLength: 1,
      description: 'The host:port that gRPC callers use, if a proxy stands in front.',
    }),
  ),
  cards: Type.Optional(
    Type.Record(Type.String(), CardOptions, { description: 'What the card of each agent says.' }),
  ),
  signingKeyEnv: Type.Optional(
    VariableName({
      description: 'The environment variable that holds a private key in PEM, to sign cards with.',
    }),
  ),
});
export type Options = Static<typeof Options>;
