import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../../../../core/router.fixture.js';
import { SESSIONS_FILE } from '../../../../plugins/console/api/index.js';
import { guardedPaths } from './guarded-paths.js';

test("the console's sessions are hidden with the state folder, or by name if that holds other files too", () => {
  const stateDir = tempFolder();
  const hidden = () => guardedPaths({ config: { stateDir } }).hidden;
  writeFileSync(join(stateDir, SESSIONS_FILE), '');
  expect(hidden()).toContain(stateDir);
  writeFileSync(join(stateDir, 'notes.txt'), '');
  expect(hidden()).toContain(join(stateDir, SESSIONS_FILE));
});
