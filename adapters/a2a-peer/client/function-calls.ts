import { isRecord, type Part, textOf } from '../../../core/index.js';
import { quoted } from './fields.js';

/** Google's ADK asks with the call of a long-running tool, as data, and waits for that call's response. */

interface FunctionCall {
  id: string;
  name: string;
  args: unknown;
}

function callsIn(question: Part[]): FunctionCall[] {
  return question.flatMap(({ data, metadata }) => {
    if (metadata?.adk_type !== 'function_call' || !isRecord(data)) return [];
    const { id, name, args } = data;
    return typeof id === 'string' && typeof name === 'string' ? [{ id, name, args }] : [];
  });
}

/** A question that is nothing but calls gets words, for callers that read only text. */
export function withCallsInWords(question: Part[]): Part[] {
  if (textOf(question).trim() !== '') return question;
  const words = callsIn(question).map(({ name, args }) => ({
    text: `The peer waits for the result of ${quoted(name)}: ${JSON.stringify(args ?? {})}`,
  }));
  return [...words, ...question];
}

/**
 * A plain-text answer as the response to the question's one call. ADK's own calls, which ask for a confirmation or a
 * credential, have a fixed form, and words are not guessed into it.
 */
export function asResponseTo(question: Part[], answer: Part[]): Part[] {
  const [call, ...others] = callsIn(question);
  const isText = answer.every(({ text }) => text !== undefined);
  if (!call || others.length > 0 || call.name.startsWith('adk_') || !isText) return answer;
  const data = { id: call.id, name: call.name, response: { result: textOf(answer) } };
  return [{ data, metadata: { adk_type: 'function_response' } }];
}
