import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { listening } from '../../../../a2a-peer/peers.fixture.js';
import { objectionTo, validate } from './validation.js';

const nested = (depth) => (depth === 0 ? {} : { not: nested(depth - 1) });

test.each([
  [{ $schema: 'http://json-schema.org/draft-07/schema#', items: { $ref: '#/definitions/a' } }, undefined],
  [{ properties: { $ref: { type: 'string' } } }, undefined],
  [{ anyOf: [{ $ref: 'other.json' }] }, 'another document'],
  [{ $dynamicRef: 'https://schemas.example/a#b' }, 'another document'],
  [{ $schema: 'https://schemas.example/meta' }, 'another document'],
  [{ title: 'x'.repeat(70_000) }, 'characters'],
  [nested(70), 'levels'],
  ['text', 'no JSON Schema'],
])('schema %# is offered, or not', (schema, why) => {
  expect(objectionTo(schema)).toEqual(why && expect.stringContaining(why));
});

test('a schema that would never end, or is broken, checks nothing', () => {
  const doubling = Array.from({ length: 60 }, (_, n) => {
    const next = { $ref: `#/$defs/d${n + 1}` };
    return [`d${n}`, { allOf: [next, next] }];
  });
  for (const schema of [
    { pattern: '^(a+)+$' },
    { $ref: '#/$defs/d0', $defs: { ...Object.fromEntries(doubling), d60: {} } },
    { $ref: '#' },
    { pattern: '(' },
  ])
    expect(validate({ schema }, `${'a'.repeat(80)}!`)).toEqual({ type: 'unchecked' });
});

test('a reference is not fetched, and nothing fits it', async () => {
  const calls = [];
  const url = await listening(createServer(({ url }, response) => response.end('{}', () => calls.push(url))));
  expect(validate({ schema: { $ref: `${url}/schema` } }, 1).type).toBe('invalid');
  await fetch(`${url}/later`);
  await expect.poll(() => calls).toEqual(['/later']);
});

test('a mistake is located by way of its references, and $schema picks the draft', () => {
  const schema = {
    definitions: { name: { type: 'string' } },
    properties: { 'a/b': { $ref: '#/definitions/name', minLength: 3 } },
  };
  expect(validate({ schema }, { 'a/b': 1 }).errors).toEqual([
    { keywordLocation: '/properties/a~1b/$ref/type', instanceLocation: '/a~1b', error: 'must be string' },
  ]);
  const old = { ...schema, $schema: 'http://json-schema.org/draft-07/schema#' };
  expect([schema, old].map((one) => validate({ schema: one }, { 'a/b': 'x' }).type)).toEqual([
    'invalid',
    'valid',
  ]);
});
