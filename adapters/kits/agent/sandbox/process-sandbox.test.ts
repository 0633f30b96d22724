import { chmodSync, chownSync, mkdirSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { tempFolder } from '../../../../core/router.fixture.js';
import { removeLeftTempFolders } from './process-sandbox.js';

const USER = 1234;

/** Root may remove anything. */
async function asOrdinaryUser(folder, work) {
  if (process.geteuid() !== 0) return work();
  chownSync(folder, USER, USER);
  process.seteuid(USER);
  try {
    return await work();
  } finally {
    process.seteuid(0);
  }
}

test.runIf(process.platform !== 'win32')(
  "a temp folder is removed with read-only folders in it, such as Go's modules, and no link is followed",
  async () => {
    const stateDir = tempFolder();
    const [modules, outside] = [join(stateDir, 'temp/left/modules'), join(stateDir, 'outside')];
    await asOrdinaryUser(stateDir, async () => {
      mkdirSync(outside, { mode: 0o500 });
      mkdirSync(join(modules, 'one'), { recursive: true });
      writeFileSync(join(modules, 'one/go.mod'), '');
      symlinkSync(outside, join(modules, 'link'));
      chmodSync(join(modules, 'one'), 0o000);
      chmodSync(modules, 0o555);
      await removeLeftTempFolders({ stateDir, log: { warn: vi.fn() } });
    });
    expect(readdirSync(join(stateDir, 'temp'))).toEqual([]);
    expect(statSync(outside).mode & 0o777).toBe(0o500);
  },
);
