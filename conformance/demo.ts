import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { linesOf } from '../core/control/index.js';
import { bundledBubblewrap } from './codex/bundled-bubblewrap.js';
import { type ModelScript, startScriptedModel, writeOfflineHome } from './index.js';

const MAIN = fileURLToPath(new URL('../cli/main.js', import.meta.url));

const FILES = {
  '.gitignore': 'node_modules\n',
  'package.json': '{ "type": "module", "scripts": { "test": "node test.js" } }\n',
  'node_modules/money/index.js': 'exports.round = (amount) => Math.round(amount * 100) / 100;\n',
  'cart.js':
    "import money from 'money';\n\nexport const total = (prices) => money.round(prices.reduce((a, b) => a + b));\n",
  'limits.js': 'export const MAX_ITEMS = 10;\n',
  'test.js':
    "import { total } from './cart.js';\n\nif (total([0.1, 0.2]) !== 0.3) process.exit(console.log('The total of 0.1 and 0.2 is wrong.') ?? 1);\n",
};

const edit = (file: string, from: string, to: string): string =>
  `sed 's/${from}/${to}/' ${file} > new && mv new ${file}`;

/** For each prompt, the model's command and its answer. */
const JOBS: Record<string, [string, string]> = {
  'Raise the cart limit to 20': [edit('limits.js', '10', '20'), 'The limit is now 20.'],
  'Add a README': ['echo "# Shop" > README.md', 'I added a README.'],
  'Make an empty cart total 0': [edit('cart.js', ' [+] b', ' + b, 1'), 'An empty cart now has a total.'],
};
const FIX: [string, string] = [edit('cart.js', 'b, 1', 'b, 0'), 'The sum began at 1. It now begins at 0.'];

const script: ModelScript = ({ prompt, toolOutputs }, reply) => {
  const [command, answer] = JOBS[prompt] ?? FIX;
  if (toolOutputs.length === 0) reply.command(command, { login: false });
  else reply.say(answer);
};

/** Runs the real command in the repository. Resolves with the command line and all that it has printed. */
async function run(cwd: string, ...args: string[]): Promise<string> {
  // `send` shows its answer among its progress, and again on a stdout that is no terminal.
  const redirected = args[0] === 'send' ? 'exec "$@" 2>&1 >/dev/null' : 'exec "$@" 2>&1';
  const child = spawn('sh', ['-c', redirected, 'sh', process.execPath, MAIN, ...args], {
    cwd,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const [printed] = await Promise.all([text(child.stdout), once(child, 'exit')]);
  const shown = `$ a2a-router ${args.map((word) => (word.includes(' ') ? `"${word}"` : word)).join(' ')}\n${printed}`;
  if (child.exitCode !== 0) throw new Error(shown);
  return shown;
}

function shell(cwd: string, line: string): string {
  return `$ ${line}\n${execFileSync('sh', ['-ec', line], { cwd, encoding: 'utf8' })}`;
}

function write(folder: string, files: Record<string, string>): void {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

async function handOver(shop: string): Promise<void> {
  console.log('# Three jobs at once, each in a worktree of its own, checked with `npm test`\n');
  const sent = await Promise.all(Object.keys(JOBS).map((prompt) => run(shop, 'send', 'codex', prompt)));
  console.log(sent.join('\n'));

  console.log('# Meanwhile the checkout has moved on\n');
  console.log(
    shell(
      shop,
      'echo "export const MIN_ITEMS = 1;" > minimum.js && git add . && git commit -qm "Add a minimum"',
    ),
  );
  for (const printed of sent)
    console.log(await run(shop, 'tasks', 'apply', /tasks apply (\S+)/.exec(printed)?.[1] ?? ''));
  console.log(shell(shop, 'git status --short && npm test --silent && echo "The tests pass."'));
}

async function demonstrate(folder: string, modelUrl: string): Promise<void> {
  const shop = join(folder, 'shop');
  write(shop, FILES);
  shell(shop, 'git init -q && git add . && git commit -qm Start');
  const env = await writeOfflineHome({ home: join(folder, 'codex-home'), modelUrl });
  const config = {
    logLevel: 'warn',
    stateDir: join(folder, 'state'),
    agents: {
      codex: { backend: { use: 'codex-app-server', workspace: shop, sandbox: 'workspace-write', env } },
    },
    plugins: [
      { use: 'a2a-inbound', agents: ['codex'], port: 0 },
      { use: 'git-worktrees', copy: ['node_modules'], check: 'npm test --silent' },
    ],
  };
  write(folder, { '.config/a2a-router/a2a-router.config.json': JSON.stringify(config) });

  const router = spawn(process.execPath, [MAIN, 'start'], {
    cwd: folder,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(router, 'exit');
  try {
    let hasStarted = false;
    for await (const line of linesOf(router.stdout)) if ((hasStarted = line.includes('http://'))) break;
    if (!hasStarted) throw new Error('The router did not start.');
    await handOver(shop);
  } finally {
    router.kill();
    await exited;
  }
}

console.log('The router, its commands, git and the Codex binary below are real.');
console.log('The model is SCRIPTED: its words are fixed, and no account or network is used.\n');
const folder = realpathSync(mkdtempSync(join(tmpdir(), 'a2a-router-demo-')));
const owner = { NAME: 'demo', EMAIL: 'demo@localhost' };
// Nothing here is to see or leave anything in the user's own home folder, or follow their settings.
process.env = {
  PATH: [process.env.PATH, ...bundledBubblewrap()].join(delimiter),
  HOME: folder,
  ...Object.fromEntries(
    ['AUTHOR', 'COMMITTER'].flatMap((role) =>
      Object.entries(owner).map(([key, value]) => [`GIT_${role}_${key}`, value]),
    ),
  ),
};
const model = await startScriptedModel(script);
try {
  await demonstrate(folder, model.url);
} finally {
  await model.close();
  rmSync(folder, { recursive: true, force: true });
}
