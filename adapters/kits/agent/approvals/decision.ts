import { isRecord, type Message, type Part, textOf } from '../../../../core/index.js';
import {
  bare,
  FOR_ANOTHER_REQUEST,
  type Input,
  misfitOf,
  readAnswer,
  type Undecided,
  undecided,
  valueFor,
} from './forms/answers.js';
import { fieldsOf, formOf } from './forms/schemas.js';
import { type Coded, dataOf, isApproval, type Prompt } from './prompt.js';

/** What a reply decides. `rest` is what else it says, which is for the agent. */
export type Decision =
  { type: 'grant' | 'refuse'; rest: Part[] } | { type: 'answer'; value: unknown; rest: Part[] };

const GRANTS = /^(?:approve|yes)(?:\s+([\da-f]{6}))?$/;
const REFUSES = /^(?:deny|no)(?:\s+([\da-f]{6}))?$/;
const REFUSES_WITH_WORDS = /^deny\s+([\da-f]{6})\b/;
const GRANTS_WITH_WORDS = /^approve\s+[\da-f]{6}\b/;
/** A grant with a mistyped code, or with words after it. Taking that for a refusal would surprise. */
const NEARLY_GRANTS = /^approve\s+[\da-f]{4,8}\b/;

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
  /** The sender has asked for forms, so its data has to fit. */
  wantsForms?: boolean;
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
  if (codes.some((code) => code !== prompt.code)) return undecided(FOR_ANOTHER_REQUEST);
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
  const fields = isRecord(data) ? data : {};
  const isFilledForm = text === '' && questions.every(({ id }) => typeof fields[id] === 'string');
  const given = isRecord(fields.answers) ? fields.answers : isFilledForm ? fields : undefined;
  const lines = text.split(/\r?\n/).filter((line) => line.trim() !== '');
  const whole = text || JSON.stringify(data ?? '');
  const answerTo = (id: string, at: number): unknown =>
    given ? (given[id] ?? []) : lines.length === questions.length ? lines[at] : whole;
  return Object.fromEntries(
    questions.map(({ id }, at) => [id, { answers: [answerTo(id, at)].flat().map(String) }]),
  );
}

/** A form's answer is decided as the plain reply that says the same, so that the same rules hold for both. */
function decideByForm(
  prompt: Coded,
  message: Message,
  { value, isNamed, rest }: Input,
  conditions: Conditions,
): Decision | Undecided {
  const fields = isRecord(value) ? value : {};
  if (prompt.kind === 'form')
    return bare(textOf(rest)) === 'deny' ? { type: 'refuse', rest: [] } : { type: 'answer', value, rest };
  if (prompt.kind === 'questions') return { type: 'answer', value: answersTo(prompt, '', fields), rest };
  if (prompt.kind === 'remark') {
    const lines = fieldsOf(prompt.details?.questions).map(({ name }) => String(fields[name]));
    return { type: 'answer', value: undefined, rest: [{ text: lines.join('\n') }, ...rest] };
  }
  const { decision, reason, code = isNamed ? prompt.code : undefined } = fields;
  const parts = [{ data: { decision, code } }, ...rest];
  const decided = decideApproval(prompt, { ...message, parts }, conditions);
  const words = typeof reason === 'string' && reason.trim() !== '' ? [{ text: reason }] : [];
  return decided.type === 'undecided' ? decided : { ...decided, rest: [...words, ...decided.rest] };
}

export function decide(prompt: Coded, message: Message, conditions: Conditions = {}): Decision | Undecided {
  const { wantsForms = false } = conditions;
  const form = formOf(dataOf(prompt));
  const read = form && readAnswer(form, message.parts, wantsForms);
  if (read) return read.type === 'input' ? decideByForm(prompt, message, read, conditions) : read;

  if (isApproval(prompt)) return decideApproval(prompt, message, conditions);
  if (prompt.kind !== 'questions' && prompt.kind !== 'form')
    return { type: 'answer', value: undefined, rest: message.parts };

  const text = textOf(message.parts).trim();
  const data = message.parts.find((part) => part.data !== undefined);
  const rest = message.parts.filter((part) => part !== data && part.text === undefined);
  if (prompt.kind === 'questions')
    return { type: 'answer', value: answersTo(prompt, text, data?.data), rest };
  if (bare(text) === 'deny') return { type: 'refuse', rest };

  const schema = { ...prompt.schema, type: 'object' };
  const value = valueFor(schema, text, data?.data);
  const misfit = misfitOf({ id: prompt.code, schema }, value);
  if (!misfit) return { type: 'answer', value, rest };
  return wantsForms ? misfit : undecided(misfit.note);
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
