import { type Entry, event, type Fields, recordsIn, stringIn, textsIn, TOKENS, type Wire } from './wire.js';

/** Claude Code adds reminders, and a note of each interruption, to the user's messages. */
const ADDED_BY_CLAUDE_CODE = /^\s*(<[a-z-]+>|\[Request interrupted)/;

function entriesOf({ role, content }: Fields): Entry[] {
  if (role !== 'user') return [];
  const results = recordsIn(content).filter(({ type }) => type === 'tool_result');
  const prompts = textsIn(content).filter((text) => !ADDED_BY_CLAUDE_CODE.test(text));
  return [
    ...results.map((result) => ({ toolOutput: textsIn(result.content).join('') })),
    ...prompts.map((prompt) => ({ prompt })),
  ];
}

const named = (type: string, fields: Fields = {}): string => event({ type, ...fields }, type);

/** Anthropic's Messages API, as Claude Code speaks it. */
export const messages: Wire = {
  name: 'messages',
  path: /^\/v1\/messages$/,
  read: (body) => ({
    model: stringIn(body.model),
    entries: recordsIn(body.messages).flatMap(entriesOf),
    isAside: recordsIn(body.tools).length === 0,
  }),
  write(step) {
    switch (step.type) {
      case 'begin': {
        const usage = { input_tokens: TOKENS.input, output_tokens: 0 };
        const message = { type: 'message', role: 'assistant', model: 'scripted', content: [], usage };
        return [named('message_start', { message: { id: `msg_${step.id}`, ...message } })];
      }
      case 'open':
        return [
          named('content_block_start', { index: step.index, content_block: { type: 'text', text: '' } }),
        ];
      case 'write':
        return [
          named('content_block_delta', { index: step.index, delta: { type: 'text_delta', text: step.text } }),
        ];
      case 'close':
        return [named('content_block_stop', { index: step.index })];
      case 'call': {
        const { id, index, name, input } = step;
        return [
          named('content_block_start', {
            index,
            content_block: { type: 'tool_use', id: `toolu_${id}`, name, input: {} },
          }),
          named('content_block_delta', {
            index,
            delta: { type: 'input_json_delta', partial_json: JSON.stringify(input) },
          }),
          named('content_block_stop', { index }),
        ];
      }
      case 'fail':
        return [named('error', { error: { type: step.code, message: step.message } })];
      case 'complete': {
        const delta = { stop_reason: step.calledTool ? 'tool_use' : 'end_turn', stop_sequence: null };
        return [
          named('message_delta', { delta, usage: { output_tokens: TOKENS.output } }),
          named('message_stop'),
        ];
      }
    }
  },
};
