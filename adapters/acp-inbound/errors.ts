import { RequestError } from '@agentclientprotocol/sdk';
import { RouterError } from '../../core/index.js';
import { RELAY_WORDS } from './relay-protocol.js';

const INVALID_PARAMS = -32602;
const NOT_FOUND = -32002;

const notSent = (why: string): RouterError =>
  new RouterError('PROMPT_NOT_SENT', `Your prompt was not sent: ${why}`);

export const editorErrors = {
  noGreeting: () => new RouterError('INVALID_PARAMS', 'Connect through `a2a-router acp --agent NAME`.'),
  sessionNotFound: (agent: string) =>
    new RouterError('SESSION_NOT_FOUND', `You have no session of this id with "${agent}". Start a new one.`),
  sessionBusy: () =>
    new RouterError('CONTEXT_BUSY', 'A prompt of this session has not ended. Wait for it, or cancel it.'),
  promptOpen: () => notSent('the one before it has not ended. Wait for that, or cancel it.'),
  askedFirst: () => notSent('the earlier task waits for your reply first.'),
  questionClosed: () =>
    notSent('the question that it would have answered has closed. Send it again to start a new task.'),
  mayRepeatSecret: () =>
    notSent(
      'it may repeat the secret reply that the earlier task has had. Send it again to start a new task.',
    ),
  promptTooLarge: (limit: number) =>
    new RouterError('REQUEST_TOO_LARGE', `The prompt has more than ${limit} characters. Attach less.`, {
      field: 'prompt',
    }),
};

export function requestErrorOf(error: RouterError): RequestError {
  const { code, field, retryable } = error;
  const general = field === undefined ? RELAY_WORDS.errorCode : INVALID_PARAMS;
  return new RequestError(code === 'SESSION_NOT_FOUND' ? NOT_FOUND : general, String(error), {
    errorCode: code.toLowerCase(),
    retryable,
  });
}
