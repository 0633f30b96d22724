import { AgentSchema, ConfigSchema } from '../core/api/config.js';
import { BUILT_INS } from './built-ins.js';

/** An object with `use`, whose other keys are checked if it names a built-in. */
async function useSchema(kind: keyof typeof BUILT_INS): Promise<object> {
  const builtIns = Object.entries(BUILT_INS[kind]);
  const cases = builtIns.map(async ([name, load]) => {
    const { schema } = (await load()).default;
    return {
      if: { properties: { use: { const: name } } },
      then: { ...schema, properties: { use: {}, ...schema.properties } },
    };
  });
  const description = `A built-in ${kind}, a package, or a path from this file.`;
  return {
    type: 'object',
    required: ['use'],
    properties: { use: { type: 'string', description, examples: builtIns.map(([name]) => name) } },
    allOf: await Promise.all(cases),
  };
}

/** The JSON Schema of the config's JSON and YAML spellings, for editors. */
export async function configJsonSchema(): Promise<object> {
  const backend = { $ref: '#/definitions/backend' };
  const agent = { ...AgentSchema, properties: { ...AgentSchema.properties, backend, fallback: backend } };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'a2a-router config',
    ...ConfigSchema,
    properties: {
      $schema: { type: 'string' },
      ...ConfigSchema.properties,
      agents: { type: 'object', minProperties: 1, additionalProperties: agent },
      plugins: { ...ConfigSchema.properties.plugins, items: { $ref: '#/definitions/plugin' } },
    },
    definitions: { backend: await useSchema('backend'), plugin: await useSchema('plugin') },
  };
}
