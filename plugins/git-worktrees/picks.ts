import { pickIn } from '../../adapters/kits/agent/index.js';
import { isRecord, type Message, RouterError } from '../../core/index.js';
import { isName } from './bases.js';

const KEYS = ['repository', 'base', 'from'];
const MAX_CHARACTERS = 1024;
const LISTED = 20;

/** What a message asks for, in its own words. */
export interface Pick {
  repository?: string;
  base?: string;
  from?: string;
}

const refusal = (code: string, message: string): RouterError =>
  new RouterError(code, message, { field: 'message.metadata' });
const invalid = (message: string): RouterError => refusal('INVALID_WORKSPACE', message);
const quoted = (text: string): string => JSON.stringify(text.slice(0, 100).toWellFormed());

function listOf(names: string[]): string {
  const more = names.length > LISTED ? ` and ${names.length - LISTED} more` : '';
  return names.slice(0, LISTED).join(', ') + more;
}

const offerOf = (names: string[]): string =>
  names.length > 0
    ? `Pick one of: ${listOf(names)}.`
    : "There is none to pick: leave it out to work in the agent's own.";

export const pickErrors = {
  /** Also for one that is not the caller's, so that nobody learns which there are. */
  noRepository: (name: string, offered: string[]) =>
    refusal(
      'REPOSITORY_NOT_FOUND',
      `You have no repository called ${quoted(name)}${/[/\\]|^[.~]/.test(name) ? ': give its name, not a path' : ''}. ${offerOf(offered)}`,
    ),
  noBase: (base: string, branches: string[]) =>
    refusal(
      'BASE_NOT_FOUND',
      `The repository has no branch, tag or commit ${quoted(base)} that you may start from. To go on from a task, pick \`from\`.` +
        (branches.length > 0 ? ` Its branches: ${listOf(branches)}.` : ''),
    ),
  badFrom: (id: string, problem: string) => invalid(`\`from\` names ${quoted(id)}, which ${problem}`),
  fixed(kept: Pick) {
    const said = Object.entries<string | undefined>({ ...kept }).flatMap(([key, value]) =>
      value === undefined ? [] : `${key} ${quoted(value)}`,
    );
    return refusal(
      'WORKSPACE_FIXED',
      `A context keeps what its first task picked: ${said.join(', ') || 'nothing'}. Leave the pick out, or start a new context.`,
    );
  },
};

/** `undefined` if the message picks nothing. */
export function checkedPickIn(message: Message): Pick | undefined {
  const given = pickIn(message);
  if (given === undefined) return undefined;
  if (!isRecord(given)) throw invalid(`A workspace is picked by an object with any of: ${listOf(KEYS)}.`);
  const unknown = Object.keys(given).find((key) => !KEYS.includes(key));
  if (unknown !== undefined)
    throw invalid(`A message cannot pick ${quoted(unknown)}, only: ${listOf(KEYS)}.`);
  const [repository, base, from] = KEYS.map((key) => {
    const value = given[key];
    if (value === undefined || (typeof value === 'string' && value && value.length <= MAX_CHARACTERS))
      return value;
    throw invalid(`\`${key}\` must be a text of 1 to ${MAX_CHARACTERS} characters.`);
  });
  if (base !== undefined && from !== undefined)
    throw invalid('`base` and `from` both say where to start. Pick one of them.');
  if (base !== undefined && !isName(base))
    throw invalid(
      `\`base\` must name a branch, a tag or a commit. ${quoted(base)} is an option or a revision expression.`,
    );
  return { repository, base, from };
}
