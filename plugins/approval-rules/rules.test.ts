import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { quoted } from '../../adapters/kits/agent/shell-word.js';
import { tempFolder } from '../../core/router.fixture.js';
import { SEED } from '../../core/seed.fixture.js';
import { allowingRule, denyingRule, ruleOf } from './rules.js';
import { plainWordsOf, unwrapped } from './shell.js';

const [ALLOW, DENY] = [['npm test', 'git'].map(ruleOf), ['git push', 'rm -rf'].map(ruleOf)];
const verdictOn = (script) =>
  denyingRule(script, DENY) ? 'denied' : allowingRule(unwrapped(script), ALLOW, DENY) ? 'allowed' : 'asked';

test.each([
  ...[
    'npm test',
    `  npm\t"test" -- -t 'a; $(b) > c' --max=3 `,
    'git diff HEAD~1',
    "git commit -m 'do not git push'",
    "/bin/bash -lc 'npm test'",
    `/usr/bin/zsh -c "npm test -- -t 'a b'"`,
  ].map((script) => [script, 'allowed']),
  ...[
    ...['', 'npm', 'npm tests', 'npm run test', "'npm test'", './npm test', '/usr/bin/npm test'],
    ...['npm test; ls', 'npm test;', 'npm test &', 'npm test && npm test', 'npm test | cat', 'npm test\nls'],
    ...['(npm test)', '! npm test', 'time npm test', 'sudo npm test', 'npm test # ok', '#!/bin/x\nnpm test'],
    ...['npm test > a', '2>&1 npm test', 'npm test <<< a', 'npm test <(ls)', 'A=1 npm test'],
    ...[
      'npm test $A',
      'npm test "$A"',
      'npm test `ls`',
      'npm test "$(ls)"',
      "npm test $'a'",
      'npm test $((1))',
    ],
    ...[
      'npm test *',
      'npm test a?',
      'npm test [a]',
      'npm test {a,b}',
      'npm test ~',
      'npm test a=~',
      'npm test =ls',
    ],
    ...[
      "npm test 'a",
      'npm test "a',
      'npm test )',
      'npm test "$["',
      'npm test \\',
      'npm\u00a0test',
      'npm test\r',
      "npm test '\0'",
    ],
    ...["bash -c 'npm test'", "/tmp/bin/bash -c 'npm test'", "/bin/bash -ic 'npm test'"],
    ...["/bin/bash -c 'npm test' a", "/bin/bash -c 'npm test' > a", "/bin/bash -c 'npm test; ls'"],
    ...['git -C . push', 'echo git push', 'git $(echo push)'],
  ].map((script) => [script, 'asked']),
  ...[
    ...[
      'git push',
      'git "pu"sh origin',
      'g\\it push',
      "git $'push'",
      '/usr/bin/git push',
      'A=1 git push > a',
    ],
    ...['npm test && git push', 'echo "$(git push)"', 'cat <<E\n`git push`\nE', 'f() { rm -rf a; }'],
    ...["/bin/bash -lc 'npm test; git push'", 'sh -ec "eval git push"', 'sudo -u me git push'],
    ...['timeout 5 sh -c "git push"', 'find . -exec rm -rf {} +', 'git push "'],
  ].map((script) => [script, 'denied']),
])('%j is %s', (script, verdict) => {
  expect(verdictOn(script)).toBe(verdict);
});

test.each(['$(', '(', '{ ', '"$(', '${a:-', 'env eval ', 'a && ', '$((', '$((1+', '[[ ! ', 'if '])(
  'a script that repeats %j without end goes to a person',
  (opening) => {
    for (const depth of [3000, 50_000]) expect(verdictOn(`npm test; ${opening.repeat(depth)}`)).toBe('asked');
  },
);

/** Real bash, in a folder with files to match, where the only programs note how they were called. */
function bashRig() {
  const root = tempFolder();
  const [bin, cwd, log] = ['bin', 'cwd', 'log'].map((name) => join(root, name));
  for (const folder of [bin, cwd]) mkdirSync(folder);
  for (const name of ['a', 'b']) writeFileSync(join(cwd, name), '');
  for (const name of ['npm', 'git', 'a'])
    writeFileSync(join(bin, name), `#!/bin/sh\nprintf '%s\\0' ${name} "$@" '<end>' >> ${log}\n`, {
      mode: 0o755,
    });
  const bash = execFileSync('sh', ['-c', 'command -v bash'], { encoding: 'utf8' }).trim();
  return (script) => {
    writeFileSync(log, '');
    const env = { PATH: bin, HOME: root, a: 'expanded' };
    const { stderr } = spawnSync(bash, ['--norc', '-c', script], {
      cwd,
      env,
      encoding: 'utf8',
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const calls = readFileSync(log, 'utf8').split('<end>\0').slice(0, -1);
    return { calls: calls.map((call) => call.split('\0').slice(0, -1)), stderr, files: readdirSync(cwd) };
  };
}

const SPECIAL = [
  ...'\'"\\$`;&|<>(){}[]*?!#~=^%,:\n\t é',
  '$a',
  '$(a)',
  '${a}',
  '\\\n',
  '{a,b}',
  '..',
  '2>',
  '\\"',
];
const noise = fc.array(fc.constantFrom(...SPECIAL, 'a', 'b'), { maxLength: 4 }).map((all) => all.join(''));
const piece = fc.oneof(
  { weight: 5, arbitrary: fc.constantFrom(' ', ' ', 'a', '-b', '1', '=', '/', '+') },
  fc.constantFrom(...SPECIAL),
  noise.map((text) => `'${text}'`),
  noise.map((text) => `"${text}"`),
);

test('whatever is allowed, bash runs as that one program with those words', () => {
  const run = bashRig();
  let allowed = 0;
  const property = fc.property(fc.array(piece, { maxLength: 8 }), fc.boolean(), (pieces, isWrapped) => {
    const inner = `npm test ${pieces.join('')}`;
    const script = isWrapped ? `/bin/bash -c ${quoted(inner).replaceAll("\\'", `"'"`)}` : inner;
    if (verdictOn(script) !== 'allowed') return;
    allowed++;
    expect(run(script)).toEqual({ calls: [plainWordsOf(unwrapped(script))], stderr: '', files: ['a', 'b'] });
  });
  fc.assert(property, { seed: SEED, numRuns: 1000 });
  expect(allowed).toBeGreaterThan(200);
});

const AROUND = [
  (inner) => `npm test; ${inner}`,
  (inner) => `npm test &&\n${inner}`,
  (inner) => `${inner} | a`,
  (inner) => `( ${inner} )`,
  (inner) => `{ ${inner}; } 2>&1`,
  (inner) => `npm test "$( ${inner} )"`,
  (inner) => `npm test \${b:-$( ${inner} )}`,
  (inner) => `b=$( ${inner} )`,
  (inner) => `a <<< "$( ${inner} )"`,
  (inner) => `if a; then ${inner}; fi`,
  (inner) => `for b in 1; do ${inner}; done`,
  (inner) => `case a in a) ${inner};; esac`,
  (inner) => `[[ -z $( ${inner} ) ]]`,
  (inner) => `a $(( 0 $( ${inner} ) ))`,
  (inner) => `eval ${quoted(inner)}`,
  (inner) => `/bin/bash -c ${quoted(inner)}`,
];

test('wherever bash runs a denied command, the script is denied', () => {
  const run = bashRig();
  const denied = fc.constantFrom('git push', '"git" pu\\sh a', "b=1 command git 'push'", 'git \\\n push');
  const property = fc.property(
    denied,
    fc.array(fc.constantFrom(...AROUND), { maxLength: 4 }),
    (command, layers) => {
      const script = layers.reduce((inner, around) => around(inner), command);
      expect(run(script).calls.map((words) => words.slice(0, 2))).toContainEqual(['git', 'push']);
      expect(verdictOn(script), script).toBe('denied');
    },
  );
  fc.assert(property, { seed: SEED, numRuns: 150 });
});
