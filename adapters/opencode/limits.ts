import type { Limit, PromptError } from '../acp/index.js';

/** How providers begin such errors. Later in an error, they may quote the request, and with it the model. */
const OPENINGS: [Limit['kind'], RegExp][] = [
  ['usage', /^(You exceeded your current quota|(The )?usage limit|Quota exceeded)/i],
  ['usage', /^(Insufficient (credits|balance|quota)|Your credit balance is too low)/i],
  ['usage', /^You have reached your specified (workspace )?API usage limits/],
  ['rate', /^(Rate.?limit|Too many requests|Resource has been exhausted)/i],
  ['rate', /^This request would exceed .{0,40}rate limit/],
];

/** OpenCode passes on only the provider's words: no status, and no reset time. */
export function limitIn({ message, data }: PromptError): Limit | undefined {
  if (data.errorName !== 'APIError') return undefined;
  const words = message.replace(/^Internal error: /, '');
  const [kind] = OPENINGS.find(([, opening]) => opening.test(words)) ?? [];
  return kind && { kind };
}
