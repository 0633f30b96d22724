import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

// Routers note themselves in the user's state folder. Those of a test file get a throw-away one.
const folder = realpathSync(mkdtempSync(join(tmpdir(), 'a2a-test-')));
process.env.XDG_STATE_HOME = folder;
afterAll(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
