import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tempFolder } from '../../core/router.fixture.js';
import { commandIn, inTerminal } from '../cli.fixture.js';

const CONFIG = 'a2a-router.config.yaml';
const BUILT_IN = /console.*copy-to-postgres.*install-skills.*install-hermes-plugin/s;

/** A third party's package. Each time that it is loaded, it adds a dot to the file `runs`. */
const PACKAGE = `
import { appendFileSync } from 'node:fs';
import { RouterError } from 'a2a-router';
appendFileSync(process.env.HOME + '/runs', '.');
const greet = {
  name: 'greet',
  description: 'greet through the router',
  arguments: { '<name>': 'whom', '[others...]': 'whom else' },
  options: { '--word <word>': 'the greeting', '--very-loud': 'shout' },
  async run({ args, options: { word = 'Hello', veryLoud }, client, print }) {
    if (word === 'Bye') throw new RouterError('RUDE', 'That is no greeting.');
    if (word === 'One') return 1;
    const { pid, text } = await (await client()).command('greet', word + ' ' + args.join(' and '));
    print(text);
    return { json: { pid, text }, exitStatus: veryLoud ? 7 : 0 };
  },
};
export default ({ also = [] }) => ({
  name: 'greeter',
  commands: [greet, ...also.map((fields) => ({ ...greet, ...fields }))],
  setup: (_router, host) => host.command('greet', async (text) => ({ pid: process.pid, text })),
});`;

const BACKEND = `export default () => ({
  name: 'idle',
  *run() {},
  commands: [{ name: 'rest', description: 'do nothing', run: ({ print }) => print('resting') }],
});`;

function user({ also = [], folder = '' } = {}) {
  const home = tempFolder();
  const at = join(home, folder);
  mkdirSync(join(at, 'node_modules/greeter'), { recursive: true });
  writeFileSync(join(at, 'node_modules/greeter/index.js'), PACKAGE);
  writeFileSync(join(at, 'idle.mjs'), BACKEND);
  const agent = '{ backend: { use: ./idle.mjs } }';
  const text = `agents: { a: ${agent}, b: ${agent} }\nplugins: [{ use: greeter, also: ${JSON.stringify(also)} }]\n`;
  writeFileSync(join(at, CONFIG), text);
  const runs = () => (existsSync(join(home, 'runs')) ? readFileSync(join(home, 'runs')).length : 0);
  return { ...commandIn(home), home, text, runs };
}

test("a third party's command gets its arguments, its options and the running router, and shows in the help", async () => {
  const { start, run } = user();
  const { child } = await start();
  expect(await run(['greet', 'Ann', '\x1b[2JBo', '--word', 'Hi'])).toEqual({
    status: 0,
    stdout: 'Hi Ann and \\u001b[2JBo\n',
    stderr: '',
  });
  expect(await run(['greet', '--json', '--very-loud', 'Ann'])).toMatchObject({
    status: 7,
    stdout: `${JSON.stringify({ pid: child.pid, text: 'Hello Ann' })}\n`,
  });
  expect(await run(['--help'])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(
      /greet \[options\] <name> \[others\.\.\.\] +greet through.*rest .*do nothing/s,
    ),
    stderr: '',
  });
  expect((await run(['help', 'greet'])).stdout).toMatch(/whom else.*--word <word>.*--json.*--config/s);
});

test.each([
  [['greet'], "missing required argument 'name'"],
  [['greet', 'Ann'], 'ROUTER_NOT_RUNNING'],
  [['greet', 'Ann', '--word', 'Bye'], 'RUDE: That is no greeting.'],
  [['greet', 'Ann', '--word', 'One'], 'greet must return { exitStatus, json }'],
  [['gret'], 'Did you mean greet?'],
])('%j is refused', async (args, complaint) => {
  expect(await user().run(['--config', CONFIG, ...args])).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringContaining(complaint),
  });
});

test("a backend's command comes from the user's own config, with no router", async () => {
  const { run } = user({ folder: '.config/a2a-router' });
  expect(await run(['rest'])).toEqual({ status: 0, stdout: 'resting\n', stderr: '' });
});

test.each([
  [{ name: 'send' }, 'plugins[0].commands[1]: "send" is the name of another command.'],
  [{ name: 'Two words' }, 'plugins[0].commands[1].name: must be lower-case'],
  [{ name: 'odd', option: {} }, 'plugins[0].commands[1].option: is not a known key. Did you mean "options"?'],
  [{ name: 'odd', options: { '--json': 'again' } }, "plugins[0].commands[1]: Cannot add option '--json'"],
])('the mistake %j is told with its place, and the help is still shown', async (fields, complaint) => {
  const { run, home } = user({ also: [fields] });
  expect(await run(['--help', '--config', CONFIG])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(BUILT_IN),
    stderr: expect.stringContaining(`${join(home, CONFIG)}: ${complaint}`),
  });
});

test('with no config, the help has the built-in commands', async () => {
  expect(await commandIn(tempFolder()).run(['--help'])).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(BUILT_IN),
    stderr: '',
  });
});

describe("the working directory's config", () => {
  const UNTRUSTED = expect.stringMatching(/UNTRUSTED_CONFIG: .*--config/);

  test('is not run for the help or an unknown word until a router has been started on its text', async () => {
    const { home, text, start, run, runs } = user();
    expect(await run(['--help'])).toMatchObject({ status: 0, stderr: UNTRUSTED });
    expect([await run(['rest']), runs()]).toMatchObject([{ status: 2, stderr: UNTRUSTED }, 0]);
    await start();
    for (const args of [['--version'], ['send', '--help'], ['help', 'console']]) await run(args);
    expect(runs()).toBe(1);
    writeFileSync(join(home, CONFIG), `${text}# changed\n`);
    expect([await run(['rest']), runs()]).toMatchObject([{ status: 2, stderr: UNTRUSTED }, 1]);
  });

  test('is not run where an agent may write, though a router has been started on it', async () => {
    const { home, start, run, runs } = user();
    await start();
    expect([await run(['rest'], { env: { TMPDIR: home } }), runs()]).toMatchObject([
      { stderr: UNTRUSTED },
      1,
    ]);
  });

  test('is asked about in a terminal for a command, and not for the help', async () => {
    const { home, runs } = user();
    const typing = async (args, answer) => {
      const dialogue = answer ? [['Do you trust it?', answer]] : [];
      return [(await inTerminal(args, dialogue, { env: { HOME: home }, cwd: home })).status, runs()];
    };
    expect(await typing(['--help'])).toEqual([0, 0]);
    expect(await typing(['rest'], 'n')).toEqual([2, 0]);
    expect(await typing(['rest'], 'y')).toEqual([0, 1]);
    expect(await typing(['--help'])).toEqual([0, 2]);
  });
});
