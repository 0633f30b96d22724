import type { BackendDescription, Message } from '../../core/index.js';
import type { Sandbox } from '../kits/agent/index.js';
import { checkInput, INPUT_MODES } from './input/input.js';
import { OUTPUT_SCHEMA_EXTENSION, outputSchemaOf } from './input/output-schema.js';
import { IMAGE_TYPES } from './transcript/images.js';

const SKILL = {
  id: 'codex-conversation',
  name: 'Codex conversation',
  description: 'Reads, explains and, where its sandbox allows, changes and tests the code of one workspace.',
  tags: ['code', 'codex'],
};

/** What both Codex backends say of themselves. `found` is the sandbox that Codex has reported, if it has. */
export function describeCodex(
  workspace: string,
  configured: Sandbox | undefined,
  found: Sandbox | undefined,
): BackendDescription {
  const sandbox = found ?? configured ?? 'read-only';
  return {
    description: 'OpenAI Codex, a coding agent, at work in one workspace.',
    skills: [SKILL],
    inputModes: INPUT_MODES,
    outputModes: ['text/plain', 'text/x-diff', 'application/json', ...IMAGE_TYPES],
    extensions: [OUTPUT_SCHEMA_EXTENSION],
    settings: ['workspace', 'diff', 'model', 'reasoningEffort'],
    workspace,
    sandbox,
    passesBaggage: true,
    showsLife: true,
    facts: {
      Workspace: workspace,
      Sandbox: found && !configured ? `${sandbox} (your Codex setting)` : sandbox,
    },
  };
}

export function validateMessage(message: Message): void {
  checkInput(message);
  outputSchemaOf(message);
}
