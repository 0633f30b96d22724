import { isRecord } from '../../../core/index.js';
import { type Entry, event, type Fields, recordsIn, stringIn, textsIn, TOKENS, type Wire } from './wire.js';

/** Codex adds user-role items of its own: tagged blocks and the project's AGENTS.md. */
const ADDED_BY_CODEX = /^(<[a-z_]+[ >]|# AGENTS\.md)/;

function entriesOf({ role, type, content, output }: Fields): Entry[] {
  const prompt = textsIn(content).join('');
  if (role === 'user' && !ADDED_BY_CODEX.test(prompt)) return [{ prompt }];
  return stringIn(type).endsWith('_call_output') ? [{ toolOutput: textsIn(output).join('') }] : [];
}

const messageOf = (id: string): Fields => ({ type: 'message', role: 'assistant', id: `msg_${id}` });

export const finishedItem = (item: Fields): string => event({ type: 'response.output_item.done', item });

/** OpenAI's Responses API, as Codex speaks it. */
export const responses: Wire = {
  name: 'responses',
  path: /^\/v1\/responses$/,
  read: ({ model, input, client_metadata: client }) => ({
    model: stringIn(model),
    entries: recordsIn(input).flatMap(entriesOf),
    isAside: false,
    threadId: isRecord(client) && typeof client.thread_id === 'string' ? client.thread_id : undefined,
  }),
  write(step) {
    switch (step.type) {
      case 'begin':
        return [];
      case 'open': {
        const item = { ...messageOf(step.id), phase: step.phase, content: [] };
        return [event({ type: 'response.output_item.added', item })];
      }
      case 'write':
        return [event({ type: 'response.output_text.delta', item_id: `msg_${step.id}`, delta: step.text })];
      case 'close': {
        const content = [{ type: 'output_text', text: step.whole }];
        return [finishedItem({ ...messageOf(step.id), phase: step.phase, content })];
      }
      case 'call': {
        const call = { name: step.name, call_id: `call_${step.id}`, arguments: JSON.stringify(step.input) };
        return [finishedItem({ type: 'function_call', ...call })];
      }
      case 'fail':
        return [
          event({ type: 'response.failed', response: { error: { code: step.code, message: step.message } } }),
        ];
      case 'complete': {
        const usage = {
          input_tokens: TOKENS.input,
          output_tokens: TOKENS.output,
          total_tokens: TOKENS.total,
        };
        return [event({ type: 'response.completed', response: { id: `resp_${step.id}`, usage } })];
      }
    }
  },
};
