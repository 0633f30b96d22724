import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseEnv } from 'node:util';

function verify(file, variables) {
  const empty = mkdtempSync(join(tmpdir(), 'a2a-test-'));
  const folders = ['HOME', 'XDG_RUNTIME_DIR', 'SYSTEMD_GENERATOR_PATH', 'SYSTEMD_ENVIRONMENT_GENERATOR_PATH'];
  const env = {
    PATH: '/usr/bin:/bin',
    ...Object.fromEntries(folders.map((name) => [name, empty])),
    ...variables,
  };
  const result = spawnSync('systemd-analyze', ['--user', '--man=no', 'verify', file], {
    env,
    encoding: 'utf8',
  });
  rmSync(empty, { recursive: true });
  if (result.error) throw result.error;
  return result;
}

/** The exit status of the real `systemd-analyze verify`, and what it says of this unit. */
export function verdictOn(file) {
  const { status, stderr } = verify(file);
  return { status, complaints: stderr.split('\n').filter((line) => line.includes('a2a-router')) };
}

/** A unit as systemd's own parser has read it. */
export function readUnit(file) {
  const dump = verify(file, { SYSTEMD_LOG_LEVEL: 'debug' }).stdout;
  const all = (key) => [...dump.matchAll(new RegExp(`^\\s*${key}: (.*)`, 'gm'))].map(([, value]) => value);
  // The dump quotes as a shell does. Variables are put in only at the start.
  const command = (key) =>
    execFileSync('/bin/sh', ['-c', `printf '%s\\n' ${all(`-> ${key}:\\s*Command Line`)[0]}`], {
      encoding: 'utf8',
    })
      .trimEnd()
      .split('\n')
      .map((word) => word.replace(/\$(\$|\{\w*\})/g, (_, name) => (name === '$' ? '$' : '')));
  const secretsFile = all('EnvironmentFile')[0]
    .slice(1)
    .replace(/\\(.)|[*?[]/g, '$1');
  return {
    start: command('ExecStart'),
    reload: command('ExecReload'),
    killMode: all('KillMode')[0],
    env: {
      ...Object.fromEntries(all('Environment').map((pair) => pair.split(/=(.*)/, 2))),
      ...(existsSync(secretsFile) && parseEnv(readFileSync(secretsFile, 'utf8'))),
    },
  };
}

/** A plist as Python's plistlib has read it. */
export function readPlist(file, python) {
  const program =
    'import json, plistlib, sys; json.dump(plistlib.loads(sys.stdin.buffer.read()), sys.stdout)';
  return JSON.parse(execFileSync(python, ['-c', program], { input: readFileSync(file), encoding: 'utf8' }));
}
