import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tempFolder } from '../../../../core/router.fixture.js';
import { sandboxCommand } from './sandbox-command.js';

test('a sandbox is made without calling ripgrep, which a machine may lack', async () => {
  const [tools, workspace, temp] = [tempFolder(), tempFolder(), tempFolder()];
  const { execPath } = process;
  const script = (name, body) => writeFileSync(join(tools, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  script('rg', `touch '${tools}/called'`);
  script('node', `PATH='${tools}':$PATH exec '${execPath}' "$@"`);
  process.execPath = join(tools, 'node');
  onTestFinished(() => void (process.execPath = execPath));

  const paths = { writable: [workspace], readOnly: [], hidden: [], visible: [], needed: [], standIns: [] };
  expect((await sandboxCommand(['true'], { ...paths, temp }, true)).line).toContain(workspace);
  expect(existsSync(join(tools, 'called'))).toBe(false);
});
