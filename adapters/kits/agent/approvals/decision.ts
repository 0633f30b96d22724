import { isRecord, type Message, type Part, problemsOf, textOf } from '../../../../core/index.js';
import { type Coded, isApproval, type Prompt } from './prompt.js';

/** What a reply decides. `rest` is what else it says, which is for the agent. */
export type Decision =
  { type: 'grant' | 'refuse'; rest: Part[] } | { type: 'answer'; value: unknown; rest: Part[] };

/** The reply decides nothing, and the request is shown again under this note. */
export interface Undecided {
  type: 'undecided';
  note: string;
}

const GRANTS = /^(?:approve|yes)(?:\s+([\da-f]{6}))?$/;
const REFUSES = /^(?:deny|no)(?:\s+([\da-f]{6}))?$/;
const REFUSES_WITH_WORDS = /^deny\s+([\da-f]{6})\b/;
const GRANTS_WITH_WORDS = /^approve\s+[\da-f]{6}\b/;
/** A grant with a mistyped code, or with words after it. Taking that for a refusal would surprise. */
const NEARLY_GRANTS = /^approve\s+[\da-f]{4,8}\b/;

const undecided = (note: string): Undecided => ({ type: 'undecided', note });

/** Without the quotes, the capitals and the full stop that people and models put around a word. */
function bare(text: string): string {
  return text.length > 100
    ? text.trim().toLowerCase()
    : text.toLowerCase().replace(/^[\s"'`*]+|[\s"'`*.!]+$/g, '');
}

function verdictIn(part: Part): { grants: boolean; code: string | undefined; saysMore: boolean } | undefined {
  const { decision, code = '' } = isRecord(part.data) ? part.data : {};
  const words = bare(part.text ?? (typeof decision === 'string' ? `${decision} ${String(code)}` : ''));
  const granted = GRANTS.exec(words);
  const found = granted ?? REFUSES.exec(words) ?? REFUSES_WITH_WORDS.exec(words);
  return found ? { grants: granted !== null, code: found[1], saysMore: found[0] !== words } : undefined;
}

export interface Conditions {
  /** A grant has to name the request, by its code or by `inReplyTo`. */
  needsCode?: boolean;
  /** Why this sender may not grant, if it may not. */
  barred?: string;
}

/** The code of the request that a message decides, if it names one. */
export function codeIn({ parts }: Message): string | undefined {
  return parts.flatMap((part) => verdictIn(part)?.code ?? [])[0];
}

/** Whether a message reads as a reply to some approval. */
export function isDecision({ parts }: Message): boolean {
  return parts.some((part) => verdictIn(part) ?? GRANTS_WITH_WORDS.test(bare(part.text ?? '')));
}

function decideApproval(
  prompt: Coded,
  { parts, taskId, metadata }: Message,
  { needsCode, barred }: Conditions,
): Decision | Undecided {
  if (parts.some((part) => !verdictIn(part) && NEARLY_GRANTS.test(bare(part.text ?? ''))))
    return undecided('That reply was not taken. To allow, give only the word and the code.');
  const verdicts = parts.flatMap((part) => verdictIn(part) ?? []);
  const rest = parts.filter((part) => verdictIn(part)?.saysMore ?? true);
  const codes = verdicts.flatMap(({ code }) => code ?? []);
  if (codes.some((code) => code !== prompt.code))
    return undecided('That reply is for another request. This one is open:');
  // A caller that cannot name the task may be blindly sending an old message again.
  if (taskId === undefined && codes.length === 0)
    return undecided('That message was not passed on: this request has to be decided first.');

  const grants = verdicts.filter((verdict) => verdict.grants).length;
  if (grants === 0) return { type: 'refuse', rest };
  if (grants < verdicts.length) return undecided('That reply both allows and refuses.');
  if (needsCode && codes.length === 0 && typeof metadata?.inReplyTo !== 'string')
    return undecided('The request before this one has closed. To allow this one, give its code.');
  return barred === undefined ? { type: 'grant', rest } : undecided(barred);
}

function answersTo(
  { questions }: Extract<Prompt, { kind: 'questions' }>,
  text: string,
  data: unknown,
): object {
  const given = isRecord(data) && isRecord(data.answers) ? data.answers : undefined;
  const lines = text.split(/\r?\n/).filter((line) => line.trim() !== '');
  const whole = text || JSON.stringify(data ?? '');
  const answerTo = (id: string, at: number): unknown =>
    given ? (given[id] ?? []) : lines.length === questions.length ? lines[at] : whole;
  return Object.fromEntries(
    questions.map(({ id }, at) => [id, { answers: [answerTo(id, at)].flat().map(String) }]),
  );
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function formIn({ schema }: Extract<Prompt, { kind: 'form' }>, text: string, data: unknown): unknown {
  const value = data ?? parsed(text);
  const [only, other] = Object.entries(schema.properties ?? {});
  if (isRecord(value) || !only || other) return value;
  const [name, { type }] = only;
  const yesOrNo = { yes: true, no: false }[bare(text)];
  return { [name]: type === 'string' ? (data ?? text) : type === 'boolean' ? (yesOrNo ?? value) : value };
}

export function decide(prompt: Coded, message: Message, conditions: Conditions = {}): Decision | Undecided {
  if (isApproval(prompt)) return decideApproval(prompt, message, conditions);
  if (prompt.kind !== 'questions' && prompt.kind !== 'form')
    return { type: 'answer', value: undefined, rest: message.parts };

  const text = textOf(message.parts).trim();
  const data = message.parts.find((part) => part.data !== undefined);
  const rest = message.parts.filter((part) => part !== data && part.text === undefined);
  if (prompt.kind === 'questions')
    return { type: 'answer', value: answersTo(prompt, text, data?.data), rest };
  if (bare(text) === 'deny') return { type: 'refuse', rest };

  const value = formIn(prompt, text, data?.data);
  const [problem] = problemsOf({ ...prompt.schema, type: 'object' }, value);
  return problem
    ? undecided(`That does not fit: ${problem.path || 'the reply'} ${problem.message}`)
    : { type: 'answer', value, rest };
}

/** What the agent is told in words when its request is still open, if anything. */
export function asideOf(prompt: Prompt, { type, rest }: Decision): Part[] {
  if (type === 'refuse' && prompt.kind === 'remark')
    return [{ text: 'No answer to your question came. Use your own judgement.' }];
  return type === 'refuse' && rest.length > 0 ? [{ text: 'I refuse that request.' }, ...rest] : rest;
}

/** The message of a new turn that carries a request whose own turn is gone. An approval does not carry over. */
export function resumeMessage(prompt: Prompt, decision: Decision): Part[] {
  if (prompt.kind === 'remark')
    return [{ text: `${prompt.summary}\n\nMy reply:` }, ...asideOf(prompt, decision)];
  const outcome = {
    grant:
      'I am willing, but nothing has been granted or done. If you still need it, make the request again.',
    refuse: 'That is refused.',
    answer: `My answer: ${JSON.stringify(decision.type === 'answer' ? decision.value : '')}`,
  }[decision.type];
  return [
    {
      text: `Your turn was interrupted while this was open:\n\n${prompt.summary}\n\n${outcome} Go on with the task.`,
    },
    ...decision.rest,
  ];
}
