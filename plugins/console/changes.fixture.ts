import { repository } from '../../adapters/kits/agent/diffs/git.fixture.js';
import { gitWorktrees } from '../git-worktrees/index.js';
import { fixingBackend } from '../git-worktrees/worktrees.fixture.js';
import { routerWithConsole } from './console.fixture.js';

/** What the owner has committed before `EVERY_CHANGE`. */
export const FILES_TO_CHANGE = String.raw`
  printf 'export function limit(cart) {\n  return Math.min(cart.length, 10);\n}\n' > cart.js
  seq 100 140 > old.txt; echo gone > gone.txt; echo 'echo hi' > run.sh; echo file > kind
  printf 'one\r\ntwo\r\n' > dos.txt; printf 'last\n' > end.txt
  (printf '\0'; seq 2000) > grown.bin; printf '\0lost' > lost.bin
  git add .; git commit -qm more`;

/** Lines for `shellBackend`. */
export const EVERY_CHANGE = String.raw`sed -i s/10/20/ cart.js; rm gone.txt lost.bin; chmod +x run.sh; touch empty
mv b.txt 'sub/b moved.txt'; mv old.txt new.txt; echo 141 >> new.txt
printf 'one\r\ntwo\n' > dos.txt; printf last > end.txt
printf '\0\1\2\377' > logo.png; echo more >> grown.bin; ln -s a.txt link; rm kind; ln -s cart.js kind
echo 1 > 'say "ü".txt'; echo 2 > "$(printf 'two\nlines')"; echo 3 > 'space at end '; echo 4 > "$(printf 'byte\377')"
printf '<img src=x onerror=alert(1)>\nif (a) \342\200\256 b\342\200\213\ndiff --git a/x b/x\n' > '<i>tricky.html'`;

/** A router with the console and worktrees, whose agent runs shell lines in a repository where `script` has run. */
export async function reviewing(script, options, { fixes, ...agent } = {}) {
  const workspace = repository(script);
  const plugins = [gitWorktrees({ sandbox: 'danger-full-access', ...options })];
  return {
    workspace,
    ...(await routerWithConsole({ backend: fixingBackend(workspace, fixes), ...agent }, { plugins })),
  };
}
