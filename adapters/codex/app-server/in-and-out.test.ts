import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { answerOf, statusTextOf, tempFolder } from '../../../core/router.fixture.js';
import { http } from '../../a2a-inbound/inbound.fixture.js';
import { diffOf } from '../transcript/diff.js';
import { PIXEL, serveCodex } from './codex.fixture.js';

const SCHEMA_URI = 'urn:a2a-router:output-schema:v1';

test('an image reaches the model as an image, data as JSON, and a link as text', async () => {
  const { send, model } = await serveCodex();
  const link = `${model.url}/never-fetched`;
  await send('', {
    parts: [
      { text: 'look' },
      { raw: PIXEL, mediaType: 'image/png' },
      { data: { snake_key: [1] } },
      { url: link },
    ],
  });
  const [{ prompt, body }] = model.requests;
  expect(prompt).toContain('{"snake_key":[1]}');
  expect(prompt).toContain(`(not fetched): ${link}`);
  expect(JSON.stringify(body.input.at(-1))).toContain('"type":"input_image"');
});

test("files land in the task's folder with their bytes, whatever they are called, and Codex can read them", async () => {
  const script = ({ prompt, toolOutputs }, reply) =>
    toolOutputs.length
      ? reply.say(toolOutputs[0])
      : reply.command(`wc -c < "${/saved at: (.*)/.exec(prompt)[1]}"`, { login: false });
  const { send, model, stateDir } = await serveCodex({}, { script });
  const names = [
    '../../x',
    'résumé final.pdf',
    'résumé final.pdf',
    '..',
    '/etc/passwd',
    'C:\\a\\b\n.txt',
    undefined,
    `${'é'.repeat(300)}.txt`,
  ];
  const contents = names.map((_, n) => Buffer.from([0, 255, 13, 10, n]));
  const task = await send('', {
    parts: names.map((filename, n) => ({ raw: contents[n].toString('base64'), filename })),
  });

  const paths = [...model.requests[0].prompt.matchAll(/saved at: (.*)/g)].map(([, path]) => path);
  expect(paths.map((path) => basename(path))).toEqual([
    'x',
    names[1],
    names[1],
    'file',
    'passwd',
    'b_.txt',
    'file',
    `${'é'.repeat(50)}.txt`,
  ]);
  expect(
    paths.every((path) => path.startsWith(join(stateDir, 'files', task.id, '/')) && !path.includes('/../')),
  ).toBe(true);
  expect(paths.map((path) => readFileSync(path))).toEqual(contents);
  expect(answerOf(task)).toMatch(/\b5\s*$/);
});

test("after the answer comes a diff that git takes; usage is the task's own, and the plan is there", async () => {
  const patch = JSON.stringify(
    '*** Begin Patch\n*** Add File: new.txt\n+new\n*** Update File: old.txt\n@@\n-1\n+2\n*** End Patch\n',
  );
  const plan = [{ step: 'Edit', status: 'completed' }];
  const script = ({ prompt, toolOutputs }, reply) =>
    prompt === 'edit' && !toolOutputs.length
      ? reply.code(`await tools.apply_patch(${patch}); await tools.update_plan(${JSON.stringify({ plan })})`)
      : 'default';
  const { send, workspace } = await serveCodex({ sandbox: 'workspace-write' }, { script });
  execFileSync('git', ['init', '-q', workspace]);
  writeFileSync(join(workspace, 'old.txt'), '1\n');

  const task = await send('edit', { contextId: 'c' });
  expect(task.artifacts.map(({ parts }) => parts[0].mediaType)).toEqual([undefined, 'text/x-diff']);
  expect(task.metadata).toMatchObject({
    plan,
    usage: { inputTokens: 20, outputTokens: 10, totalTokens: 30 },
  });
  execFileSync('git', ['apply', '--reverse'], { cwd: workspace, input: task.artifacts[1].parts[0].text });
  expect(readFileSync(join(workspace, 'old.txt'), 'utf8')).toBe('1\n');

  const next = await send('talk', { contextId: 'c' });
  expect([next.artifacts.length, next.metadata.usage.totalTokens]).toEqual([1, 15]);
});

test('the diff of a recovered turn is one that git takes too', () => {
  const folder = tempFolder();
  for (const name of ['old', 'gone']) writeFileSync(join(folder, name), '1\n');
  const change = (name, type, diff) => ({ path: join(folder, name), kind: { type }, diff });
  const input = diffOf(
    [
      change('new', 'add', 'a\nb'),
      change('old', 'update', '@@ -1 +1 @@\n-1\n+2\n'),
      change('gone', 'delete', '1\n'),
    ],
    folder,
  );
  execFileSync('git', ['init', '-q', folder]);
  execFileSync('git', ['apply'], { cwd: folder, input });
  expect(execFileSync('sh', ['-c', 'ls; cat new old'], { cwd: folder, encoding: 'utf8' })).toBe(
    'new\nold\na\nb2\n',
  );
});

describe('an output schema', () => {
  const schema = {
    type: 'object',
    properties: { n: { type: 'integer' }, s: { type: 'string', pattern: '^(a+)+$' } },
    required: ['n'],
  };
  const metadata = { [SCHEMA_URI]: schema };

  test('is on the card, reaches the model for one turn, and gives a data artifact', async () => {
    const { send, model, url } = await serveCodex();
    const { capabilities, defaultInputModes } = (
      await http(`${url}/.well-known/agent-card.json`, { method: 'GET' })
    ).body;
    expect([capabilities.extensions[0].uri, defaultInputModes]).toEqual([
      SCHEMA_URI,
      expect.arrayContaining(['image/png', '*/*']),
    ]);

    const task = await send('{"n":1}', { metadata, contextId: 'c' });
    expect(task.artifacts[1].parts).toEqual([{ data: { n: 1 }, mediaType: 'application/json' }]);
    await send('free', { contextId: 'c' });
    expect(model.requests.map(({ body }) => body.text?.format?.schema)).toEqual([schema, undefined]);
  });

  test.each([
    ['{"n":"one"}', 'n must be of type integer'],
    ['one', 'it is not JSON'],
    [`{"n":1,"s":"${'a'.repeat(60)}!"}`, 'the schema cannot be checked'],
  ])('fails the task on %s, and keeps what was said', async (answer, problem) => {
    const task = await (await serveCodex()).send(answer, { metadata });
    expect([task.metadata.errorCode, task.artifacts]).toEqual(['output_schema_mismatch', []]);
    expect(statusTextOf(task)).toContain(`${problem}. It said: ${answer}`);
  });

  test('that is none is refused', async () => {
    await expect((await serveCodex()).send('a', { metadata: { [SCHEMA_URI]: 'json' } })).rejects.toThrow(
      'must be a JSON Schema',
    );
  });

  test.each([
    [{ required: 'n' }, 'required must be of type array'],
    [{ properties: { n: { pattern: '(' } } }, 'properties.n.pattern must match format "regex"'],
  ])('with %j is refused before any work', async (fields, problem) => {
    const broken = { [SCHEMA_URI]: { type: 'object', ...fields } };
    await expect((await serveCodex()).send('a', { metadata: broken })).rejects.toThrow(problem);
  });
});
