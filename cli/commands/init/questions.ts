import { RouterError } from '../../../core/index.js';
import { canAsk, typedLine } from '../../output/terminal.js';

export const usage = (message: string): RouterError => new RouterError('USAGE', message);

/** `flag` is what gives the answer where nobody can be asked. */
export async function ask(question: string, flag: string): Promise<string> {
  const typed = canAsk() ? await typedLine(question) : undefined;
  if (typed === undefined) throw usage(`Give ${flag}. Nothing was written.`);
  return typed;
}

export const agrees = async (question: string): Promise<boolean> =>
  canAsk() && /^y/i.test(await ask(`${question} [y/N] `, 'an answer'));
