import { isRecord } from '../../../core/index.js';
import { type Entry, event, type Fields, recordsIn, stringIn, TOKENS, type Wire } from './wire.js';

const PATH = /^\/v1beta\/models\/([^:]+):streamGenerateContent$/;

/** Gemini CLI opens each conversation with a tagged block about the workspace. */
const ADDED_BY_GEMINI_CLI = /^\s*<[a-z_]+>/;

function entriesOf({ text, functionResponse: result }: Fields): Entry[] {
  if (isRecord(result) && isRecord(result.response))
    return [{ toolOutput: stringIn(result.response.output ?? result.response.error) }];
  return typeof text === 'string' && !ADDED_BY_GEMINI_CLI.test(text) ? [{ prompt: text }] : [];
}

const candidateOf = (part: Fields): Fields => ({ index: 0, content: { role: 'model', parts: [part] } });

/** Google's Gemini API, as Gemini CLI speaks it. */
export const gemini: Wire = {
  name: 'gemini',
  path: PATH,
  read: ({ contents, tools }, path) => ({
    model: PATH.exec(path)?.[1] ?? '',
    entries: recordsIn(contents)
      .filter(({ role }) => role === 'user')
      .flatMap(({ parts }) => recordsIn(parts).flatMap(entriesOf)),
    isAside: recordsIn(tools).length === 0,
  }),
  write(step) {
    switch (step.type) {
      case 'write':
        return [event({ candidates: [candidateOf({ text: step.text })] })];
      case 'call':
        return [
          event({ candidates: [candidateOf({ functionCall: { name: step.name, args: step.input } })] }),
        ];
      case 'fail':
        return [event({ error: { code: 400, status: step.code, message: step.message } })];
      case 'complete': {
        const { input: promptTokenCount, output: candidatesTokenCount, total: totalTokenCount } = TOKENS;
        const usageMetadata = { promptTokenCount, candidatesTokenCount, totalTokenCount };
        return [
          event({ candidates: [{ ...candidateOf({ text: '' }), finishReason: 'STOP' }], usageMetadata }),
        ];
      }
      default:
        return [];
    }
  },
};
