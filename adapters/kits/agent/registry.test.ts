import { mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { tempFolder } from '../../../core/router.fixture.js';
import { register, registered, registryFolder } from './registry.js';

beforeEach(() => void vi.stubEnv('XDG_STATE_HOME', tempFolder()));

const filesOf = (kind) =>
  readdirSync(join(registryFolder(), kind)).map((name) => join(registryFolder(), kind, name));
const noteRouter = (stateDir = tempFolder()) => (register('routers', stateDir, { stateDir }), stateDir);
const noteWritable = (folder = tempFolder()) => (register('writable', folder, { folder }), folder);

test.each(['', '{"stateDir', 'null', '{}', '{"stateDir":5}', '{"stateDir":"/","configFile":5}'])(
  'a note that holds %j is passed over, and dropped with the next one',
  (text) => {
    noteRouter();
    writeFileSync(filesOf('routers')[0], text);
    expect(registered('routers')).toEqual([]);
    const stateDir = noteRouter();
    expect([registered('routers'), filesOf('routers').length]).toEqual([[{ stateDir }], 1]);
  },
);

test('the notes of folders that are gone do not pile up', () => {
  for (let n = 0; n < 5; n++) rmSync(noteRouter(), { recursive: true });
  const stateDir = noteRouter();
  expect(registered('routers')).toEqual([{ stateDir }]);
});

test('the note of a folder on a disk that is not mounted stays', () => {
  const stateDir = noteRouter();
  const [file] = filesOf('routers');
  const stored = JSON.parse(readFileSync(file, 'utf8'));
  writeFileSync(file, JSON.stringify({ ...stored, device: stored.device + 1 }));
  rmSync(stateDir, { recursive: true });
  noteRouter();
  expect(registered('routers')).toContainEqual({ stateDir });
});

test('a writable folder is forgotten only if it is gone and has not been served for a month', () => {
  const [old, oldAndGone] = [noteWritable(), noteWritable()];
  for (const file of filesOf('writable')) utimesSync(file, 0, 0);
  const clonedAfresh = noteWritable();
  for (const folder of [oldAndGone, clonedAfresh]) rmSync(folder, { recursive: true });
  const next = noteWritable();
  mkdirSync(clonedAfresh);
  expect(
    registered('writable')
      .map(({ folder }) => folder)
      .sort(),
  ).toEqual([old, clonedAfresh, next].sort());
});
