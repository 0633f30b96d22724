import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { appServersOf, CODEX_BIN, offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { deferred } from '../../core/control/index.js';
import { answerOf, startRouter } from '../../core/router.fixture.js';
import { codexAppServer, codexCli } from '../index.js';
import { PIXEL } from './app-server/codex.fixture.js';
import { endDetachedCodex } from './app-server/index.js';
import { Transcript } from './transcript/transcript.js';

const drawing = (...prompts) =>
  `for (const prompt of ${JSON.stringify(prompts)}) await tools.image_gen__imagegen({ prompt }).catch(() => {})`;
const imagesOf = ({ artifacts = [] }) =>
  artifacts.filter(({ name }) => name === 'Image').map(({ description }) => description);

/** A Codex that draws each word of a prompt but "bad", and then does as `afterwards` says. */
function painter(afterwards = (reply) => reply.say('drawn')) {
  return offlineCodex({
    draw: (prompt) => (prompt === 'bad' ? undefined : PIXEL),
    script({ prompt, toolOutputs }, reply) {
      if (prompt.startsWith('$ ')) return 'default';
      return toolOutputs.length > 0 ? afterwards(reply) : reply.code(drawing(...prompt.split(' ')));
    },
  });
}

function start(factory, { root, workspace, env }, options) {
  const backend = factory({ bin: CODEX_BIN, workspace, env, ...options });
  return startRouter({ backend }, { stateDir: join(root, 'state') });
}

describe.each([
  ['codex-app-server', codexAppServer],
  ['codex-cli', codexCli],
])('%s', (_, factory) => {
  test('returns each image of a task as a file, after the answer', async () => {
    const { send } = await start(factory, await painter());
    const first = await send('cat bad dog\u2028', { contextId: 'c' });
    expect([answerOf(first), imagesOf(first)]).toEqual(['drawn', ['cat', 'dog\u2028']]);
    const [answer, { artifactId, parts }] = first.artifacts;
    expect(answer.parts).toEqual([{ text: 'drawn' }]);
    expect(parts).toEqual([{ raw: PIXEL, mediaType: 'image/png', filename: `${artifactId}.png` }]);
    expect(imagesOf(await send('bird', { contextId: 'c' }))).toEqual(['bird']);
  });

  test('keeps the images of a task that is canceled', async () => {
    const drawn = deferred();
    const { submit, cancel, reach } = await start(
      factory,
      await painter(() => (drawn.resolve(), deferred().promise)),
    );
    const { id } = await submit('cat');
    await drawn.promise;
    await cancel(id);
    expect(imagesOf(await reach(id, 'CANCELED'))).toEqual(['cat']);
  });
});

test("Codex's commands read its folder of all threads' images only if `allowRead` names that", async () => {
  const rig = await painter();
  const folder = join(rig.home, 'generated_images');
  const command = `$ cat ${folder}/*/*.png | base64 -w0`;
  const { send, router } = await start(codexAppServer, rig);
  expect(existsSync(folder)).toBe(true);
  await send('cat');
  expect(answerOf(await send(command))).not.toContain(PIXEL);
  await router.stop();

  const allowed = await start(codexAppServer, rig, { allowRead: [folder] });
  await allowed.send('dog');
  expect(answerOf(await allowed.send(command))).toContain(PIXEL.slice(0, 40));
});

test("a sub-agent's image is the task's", async () => {
  let root;
  const script = ({ threadId, toolOutputs }, reply) => {
    root ??= threadId;
    if (toolOutputs.length > 0) return reply.say('done');
    return threadId === root ? reply.spawnAgent('helper') : reply.code(drawing('cat'));
  };
  const { send } = await start(codexAppServer, await offlineCodex({ script, draw: () => PIXEL }));
  expect(imagesOf(await send('go'))).toEqual(['cat']);
});

test('a task whose Codex is killed has its image once', async () => {
  const rig = await painter(() => deferred().promise);
  const { submit, get, reach } = await start(codexAppServer, rig);
  const { id } = await submit('cat');
  await expect.poll(async () => imagesOf(await get(id))).toEqual(['cat']);
  process.kill(appServersOf(rig)[0].pid, 'SIGKILL');
  expect(imagesOf(await reach(id, 'FAILED'))).toEqual(['cat']);
});

test('an image that was made while no router ran is recovered', async () => {
  const [stopped, finished] = [deferred(), deferred()];
  const script = async ({ toolOutputs: { length } }, reply) => {
    if (length === 1) await stopped.promise;
    if (length < 2) return reply.code(drawing(length === 0 ? 'cat' : 'dog'));
    reply.say('drawn');
    finished.resolve();
  };
  const rig = await offlineCodex({ script, draw: () => PIXEL });
  onTestFinished(() => endDetachedCodex(join(rig.root, 'state')));
  const first = await start(codexAppServer, rig, { detached: true });
  const { id } = await first.submit('go');
  await expect.poll(async () => imagesOf(await first.get(id))).toEqual(['cat']);
  await first.router.stop();
  stopped.resolve();
  await finished.promise;

  const task = await (await start(codexAppServer, rig, { detached: true })).reach(id, 'COMPLETED');
  expect([answerOf(task), imagesOf(task)]).toEqual(['drawn', ['cat', 'dog']]);
});

describe('an item', () => {
  const item = (id, fields) => ({ type: 'imageGeneration', id, status: 'completed', ...fields });
  const filesOf = (events) => events.flatMap(({ artifact }) => artifact.parts.filter(({ raw }) => raw));
  const noteOf = (transcript) => transcript.ending({}).at(-1).status.message;

  test.each([
    ['\xff\xd8\xff\xe0', 'image/jpeg'],
    ['GIF89a', 'image/gif'],
    ['RIFF\n\0\0\0WEBP', 'image/webp'],
    ['<svg onload="">', 'application/octet-stream'],
  ])('that starts with %j is %s', (start, mediaType) => {
    const events = new Transcript('t').imagesIn([item('../a', { result: btoa(start) })]);
    expect(filesOf(events)).toMatchObject([
      { mediaType, filename: expect.stringMatching(/^image-\w+\.\w+$/) },
    ]);
  });

  test('without bytes is left out with a note, and its path is not read', () => {
    const transcript = new Transcript('t');
    expect(transcript.imagesIn([item('a', { fileId: 'f', savedPath: import.meta.filename })])).toEqual([]);
    expect(noteOf(transcript)).toContain('Left out: 1 of');
  });

  test('past the limit is left out with a note, and a later one that fits is not', () => {
    const transcript = new Transcript('t');
    const result = 'A'.repeat(17 * 1024 * 1024);
    const events = transcript.imagesIn([
      item('a', { result }),
      item('b', { result }),
      item('c', { result: PIXEL }),
    ]);
    expect(filesOf(events).map(({ raw }) => raw.length)).toEqual([result.length, PIXEL.length]);
    expect(noteOf(transcript)).toContain('Left out: 1 of');
  });
});

test('a file that Codex is denied cannot be the source of an image', async () => {
  const script = ({ prompt, toolOutputs }, reply) => {
    const input = JSON.stringify({ prompt: 'the same', referenced_image_paths: [prompt] });
    if (toolOutputs.length > 0) reply.say(toolOutputs.join());
    else reply.code(`await tools.image_gen__imagegen(${input}).catch((error) => text(String(error)))`);
  };
  const rig = await offlineCodex({ script, draw: () => PIXEL });
  const [open, denied] = [join(rig.workspace, 'a.png'), join(rig.root, '.ssh', 'a.png')];
  mkdirSync(dirname(denied));
  for (const path of [open, denied]) writeFileSync(path, PIXEL, 'base64');
  const { send } = await start(codexAppServer, rig);
  // The scripted model makes no edits, but its refusal shows that Codex has read the file.
  expect(answerOf(await send(open))).toContain('not served by the scripted model');
  expect(answerOf(await send(denied))).toContain('unable to read');
});
