import { expect, test } from 'vitest';
import { decide } from '../decision.js';
import { input, ORDER, tagged, URI } from './forms.fixture.js';
import { formOf } from './schemas.js';

const code = 'abc123';
const COMMAND = { kind: 'command', code, summary: '' };
const APPROVE = { decision: 'approve' };
const reply = (parts, fields = { taskId: 't' }) => ({
  parts: [parts].flat().map((part) => (typeof part === 'string' ? { text: part } : part)),
  ...fields,
});

test.each([
  ['its id', input(APPROVE, code), 'grant', 'grant'],
  ['its id and words', ['Go ahead.', input(APPROVE, code)], 'grant', 'grant'],
  ['its code', { data: { ...APPROVE, code } }, 'grant', 'grant'],
  ['no id', input(APPROVE), 'grant', 'undecided'],
  ['an empty id', input(APPROVE, ''), 'grant', 'undecided'],
  ['no tag', { data: APPROVE }, 'grant', 'undecided'],
  ['plain text', `approve ${code}`, 'grant', 'grant'],
  ['a refusal', input({ decision: 'deny' }, code), 'refuse', 'refuse'],
  ['another id', input({ ...APPROVE, code }, 'def456'), 'undecided', 'undecided'],
  ['an id that is no text', input(APPROVE, 7), 'undecided', 'undecided'],
  ['another code', input({ ...APPROVE, code: 'def456' }, code), 'undecided', 'undecided'],
  ['a word of its own', input({ decision: 'yes' }, code), 'undecided', 'undecided'],
  ['a further field', input({ ...APPROVE, always: true }, code), 'undecided', 'undecided'],
  ['a further field and no tag', { data: { ...APPROVE, code, always: true } }, 'undecided', 'undecided'],
  ['a misfit and a grant in words', [input({}, code), `approve ${code}`], 'undecided', 'undecided'],
  ['a misfit and a grant as data', [input({}, code), { data: APPROVE }], 'undecided', 'undecided'],
  ['two inputs', [input(APPROVE, code), input(APPROVE, code)], 'undecided', 'undecided'],
  ['two data parts', [{ data: APPROVE }, { data: {} }], 'undecided', 'undecided'],
  ['another tag', tagged('input_schema', APPROVE, code), 'undecided', 'undecided'],
  ['a tag on text', { text: 'approve', metadata: input({}, code).metadata }, 'undecided', 'undecided'],
  ['words against it', [input(APPROVE, code), 'deny'], 'undecided', 'undecided'],
])('an answer with %s', (_, parts, withTask, byContext) => {
  const typeOf = (fields, conditions) =>
    decide(COMMAND, reply(parts, fields), { wantsForms: true, ...conditions }).type;
  expect([typeOf({ taskId: 't' }), typeOf({})]).toEqual([withTask, byContext]);
  expect(typeOf({ taskId: 't' }, { needsCode: true })).toBe(byContext);
  expect(typeOf({ taskId: 't' }, { barred: 'No.' })).not.toBe('grant');
});

test.each([{}, { type: 'structured-input' }])("a tag of %o does not hide another request's id", (tag) => {
  const part = { data: APPROVE, metadata: { [URI]: { ...tag, id: 'def456' } } };
  expect(decide(COMMAND, reply(part)).type).toBe('undecided');
});

test.each([{ code: 'print(1)' }, { type: 'shell' }])('details of %o leave a request its form', (details) => {
  const typeFor = (id) => decide({ ...COMMAND, details }, reply(input(APPROVE, id))).type;
  expect([typeFor(code), typeFor('def456')]).toEqual(['grant', 'undecided']);
});

test('a caller that has not asked for forms gives the agent no more than it did without them', () => {
  const order = { kind: 'form', code, schema: ORDER };
  const questions = { kind: 'questions', code, questions: [{ id: 'size', question: 'Size?' }] };
  const remark = { data: { answer: 'S' } };
  expect([
    decide(order, reply([{ data: { count: 1 } }, '{"count":1}'])),
    decide(COMMAND, reply({ data: { ...APPROVE, reason: 'for the audit log' } })),
    decide(questions, reply([{ data: { size: 'S' } }, 'M'])),
    decide({ kind: 'remark', code }, reply(remark)),
  ]).toEqual([
    { type: 'answer', value: { count: 1 }, rest: [] },
    { type: 'grant', rest: [] },
    { type: 'answer', value: { size: { answers: ['M'] } }, rest: [] },
    { type: 'answer', value: undefined, rest: [remark] },
  ]);
});

test('the text names the fields also when every mistake is a further one', () => {
  const further = Object.fromEntries(Array.from('abcdefghij', (name) => [name, 1]));
  expect(decide(COMMAND, reply(input({ ...APPROVE, ...further }))).note).toMatch(/: a is not allowed\. b is/);
});

test('a reason and further words are for the agent, and decide nothing', () => {
  expect(decide(COMMAND, reply([input({ decision: 'deny', reason: 'yes' }, code), 'Use git.']))).toEqual({
    type: 'refuse',
    rest: [{ text: 'yes' }, { text: 'Use git.' }],
  });
});

test('only an input that was checked has validation errors', () => {
  expect(decide(COMMAND, reply(input({ reason: 1 }, code)))).toEqual({
    type: 'undecided',
    note: 'That does not fit: decision is required. reason must be of type string.',
    errors: {
      data: {
        valid: false,
        errors: [
          { keywordLocation: '/required', instanceLocation: '', error: expect.stringContaining('decision') },
          {
            keywordLocation: '/properties/reason/type',
            instanceLocation: '/reason',
            error: 'must be string',
          },
        ],
      },
      metadata: { [URI]: { type: 'validation_error' } },
    },
  });
  expect(decide(COMMAND, reply(input({}, 'def456'))).errors).toBeUndefined();
  expect(decide({ kind: 'form', code, schema: ORDER }, reply({ data: {} })).errors).toBeUndefined();
});

test('several questions are one form, with a field for each', () => {
  const questions = [
    { id: 'size', question: 'Size?', options: [{ label: 'S', description: 'small' }], isOther: false },
    { id: 'pin', question: 'PIN?', isSecret: true },
  ];
  expect(formOf({ type: 'question', kind: 'questions', code, questions }).schema).toMatchObject({
    properties: {
      size: { title: 'Size?', enum: ['S'], description: 'S: small' },
      pin: { title: 'PIN?', writeOnly: true },
    },
    required: ['size', 'pin'],
  });
  const prompt = { kind: 'questions', code, questions };
  expect(decide(prompt, reply([input({ size: 'S', pin: '1' }), 'Hurry.']))).toEqual({
    type: 'answer',
    value: { size: { answers: ['S'] }, pin: { answers: ['1'] } },
    rest: [{ text: 'Hurry.' }],
  });
  expect(decide(prompt, reply(input({ size: 'S' }))).note).toBe('That does not fit: pin is required.');
  expect(decide(prompt, reply({ data: { size: 'S', pin: '1' } })).value.pin).toEqual({ answers: ['1'] });
  expect(decide(prompt, reply({ data: { answers: { size: 'M' } } })).value.size).toEqual({ answers: ['M'] });
});

test('a form that cannot be checked takes no answer, and can be refused', () => {
  const prompt = { kind: 'form', code, schema: { properties: { name: { type: 'string', pattern: '(' } } } };
  expect(['x', 'deny'].map((text) => decide(prompt, reply(text)).type)).toEqual(['undecided', 'refuse']);
});
