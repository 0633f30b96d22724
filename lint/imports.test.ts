import { join } from 'node:path';
import { Linter } from 'eslint';
import typescript from 'typescript-eslint';
import { expect, test } from 'vitest';
import imports from './imports.js';

const config = {
  files: ['**/*.ts'],
  languageOptions: { parser: typescript.parser },
  plugins: { imports },
  rules: { 'imports/boundaries': 'error', 'imports/no-circle': 'error' },
};
const brokenBy = (file, code) =>
  new Linter().verify(code, config, join(process.cwd(), file)).map(({ ruleId }) => ruleId?.split('/')[1]);

test.each([
  ['plugins/new/index.ts', "import { Type } from '../../core/index.js';", []],
  ['plugins/new/index.ts', "import { x } from '../../adapters/kits/http/index.js';", []],
  ['plugins/new/index.ts', "import type { X } from '../../adapters/index.js';", []],
  ['plugins/new/index.ts', "import { x } from '../../adapters/index.js';", ['boundaries']],
  ['plugins/new/index.ts', "import { x } from '../../core/api/errors.js';", ['boundaries']],
  ['plugins/new/index.ts', "await import('../postgres/index.js');", ['boundaries']],
  ['adapters/acp/new.ts', "export * from '../codex/app-server/index.js';", ['boundaries']],
  ['adapters/codex/exec/new.ts', "import { x } from '../app-server/index.js';", ['boundaries']],
  ['adapters/kits/agent/new.ts', "import { x } from '../../acp/index.js';", ['boundaries']],
  ['core/api/new.ts', "import type { X } from '../turns/machine.js';", ['boundaries']],
  ['core/turns/new.ts', "import { x } from '../../plugins/postgres/index.js';", ['boundaries']],
  ['cli/new.ts', "import { x } from '../plugins/postgres/store.js';", ['boundaries']],
  ['core/turns/machine.ts', "import type { LiveTurn } from './turn.js';", ['no-circle']],
  ['core/turns/machine.ts', "type T = import('./dispatcher.js').Dispatcher;", ['no-circle']],
])('in %s, `%s` breaks %j', (file, code, rules) => {
  expect(brokenBy(file, code)).toEqual(rules);
});
