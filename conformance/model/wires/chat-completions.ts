import { type Entry, event, type Fields, recordsIn, stringIn, textsIn, TOKENS, type Wire } from './wire.js';

/** OpenCode adds reminders to the user's messages. */
const ADDED_BY_OPENCODE = /^\s*<system-reminder>/;

function entriesOf({ role, content }: Fields): Entry[] {
  if (role === 'tool') return [{ toolOutput: textsIn(content).join('') }];
  const texts = textsIn(content).filter((text) => !ADDED_BY_OPENCODE.test(text));
  return role === 'user' ? [{ prompt: texts.join('') }] : [];
}

const chunk = (choice: Fields, more?: Fields): string =>
  event({ object: 'chat.completion.chunk', choices: [{ index: 0, delta: {}, ...choice }], ...more });

/** OpenAI's Chat Completions API, as OpenCode speaks it. */
export const chatCompletions: Wire = {
  name: 'chat-completions',
  path: /^\/v1\/chat\/completions$/,
  read: (body) => ({
    model: stringIn(body.model),
    entries: recordsIn(body.messages).flatMap(entriesOf),
    isAside: recordsIn(body.tools).length === 0,
  }),
  write(step) {
    switch (step.type) {
      case 'begin':
        return [chunk({ delta: { role: 'assistant' } })];
      case 'write':
        return [chunk({ delta: { content: step.text } })];
      case 'call': {
        const { id, index, name, input } = step;
        const call = {
          index,
          id: `call_${id}`,
          type: 'function',
          function: { name, arguments: JSON.stringify(input) },
        };
        return [chunk({ delta: { tool_calls: [call] } })];
      }
      case 'fail':
        return [event({ error: { code: step.code, message: step.message } })];
      case 'complete': {
        const usage = {
          prompt_tokens: TOKENS.input,
          completion_tokens: TOKENS.output,
          total_tokens: TOKENS.total,
        };
        return [
          chunk({ finish_reason: step.calledTool ? 'tool_calls' : 'stop' }, { usage }),
          'data: [DONE]\n\n',
        ];
      }
      default:
        return [];
    }
  },
};
