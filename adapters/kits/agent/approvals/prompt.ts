import type { Metadata, Part } from '../../../../core/index.js';

const SHOWN_CHARACTERS = 20_000;

/** One of several questions that are asked together. */
export interface Choice {
  id: string;
  question: string;
  options?: { label: string; description?: string }[] | null;
  /** With `false`, its form takes only the options. */
  isOther?: boolean;
  /** The reply is not stored, and its field in a form is `writeOnly`. */
  isSecret?: boolean;
}

/** The JSON Schema of a form's fields. */
export interface FormSchema {
  properties?: Record<string, { type?: string; [keyword: string]: unknown }>;
  [keyword: string]: unknown;
}

/** Something that an agent asks. It is JSON, and kept with the task's question so that it can be decided after a restart. */
export type Prompt = {
  /** The request in words. */
  summary: string;
  /** The same for programs. It goes into the question's data part, but for a `type`, `kind` or `code`. */
  details?: Metadata;
  /** The id of the command, file change or tool call that it is about. */
  stepId?: string;
} & (
  | { kind: 'command' | 'file_change' | 'permissions' | 'mcp_tool' | 'link' | 'tool' }
  | { kind: 'questions'; questions: Choice[] }
  | { kind: 'form'; schema: FormSchema }
  /** The agent asked in passing, and its turn went on. */
  | { kind: 'remark' }
);

/** A prompt with the code that names it and no other. */
export type Coded<P extends Prompt = Prompt> = P & { code: string };

export function isApproval({ kind }: Prompt): boolean {
  return kind !== 'questions' && kind !== 'form' && kind !== 'remark';
}

function howToReply(prompt: Coded, approver: string, taskId: string): string {
  const { code } = prompt;
  if (isApproval(prompt)) {
    const grant =
      approver === 'operator'
        ? `Only the operator can allow it, with \`a2a-router tasks approve ${taskId} ${code}\`.`
        : `Reply "approve ${code}" to allow it once.`;
    return `${grant} Reply "deny ${code}" to refuse.`;
  }
  if (prompt.kind === 'form')
    return 'Reply with a JSON object of these fields (or, for a single field, its value), or with "deny".';
  return prompt.kind === 'questions' && prompt.questions.length > 1
    ? 'Reply with one line for each question.'
    : 'Reply with your answer.';
}

/** The question for programs. Its form is made from this alone, so that a router in front can make the same. */
export function dataOf(prompt: Coded): Metadata {
  const { kind, code, details } = prompt;
  return {
    ...details,
    type: isApproval(prompt) ? 'approval' : 'question',
    kind,
    code,
    ...(prompt.kind === 'questions' && { questions: prompt.questions }),
    ...(prompt.kind === 'form' && { schema: prompt.schema }),
  };
}

/** The question as the caller gets it: in words, and as data. */
export function partsFor(
  prompt: Coded,
  { approver, taskId, note, errors }: { approver: string; taskId: string; note?: string; errors?: Part },
): Part[] {
  const { code, summary } = prompt;
  const cut = `${summary.slice(0, SHOWN_CHARACTERS).toWellFormed()}\n(${summary.length - SHOWN_CHARACTERS} more characters are in the data part.)`;
  const text = [note, summary.length > SHOWN_CHARACTERS ? cut : summary, howToReply(prompt, approver, taskId)]
    .filter(Boolean)
    .join('\n\n');
  const replies = isApproval(prompt) && {
    approver,
    replies: ['approve', 'deny'].map((decision) => ({ decision, code })),
  };
  return [{ text }, { data: { ...dataOf(prompt), ...replies } }, ...(errors ? [errors] : [])];
}
