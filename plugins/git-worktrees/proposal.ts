import { existsSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { diffs } from '../../adapters/kits/agent/index.js';
import { isRecord } from '../../core/index.js';

const DEPENDENCIES = ['node_modules', '.venv', 'venv', 'vendor'];
const isEnvironmentFile = (name: string): boolean => /^\.env(\.(local|test|development))*$/.test(name);

const MANAGERS = [
  ['pnpm-lock.yaml', 'pnpm test'],
  ['yarn.lock', 'yarn test'],
  // `bun test` would run Bun's own test runner, and not the script.
  ['bun.lock', 'bun run test'],
  ['bun.lockb', 'bun run test'],
] as const;

/** The options that a repository seems to need. */
export interface Proposal {
  copy: string[];
  check: string | undefined;
}

function textOf(folder: string, name: string): string {
  const path = join(folder, name);
  return statSync(path, { throwIfNoEntry: false })?.isFile() ? readFileSync(path, 'utf8') : '';
}

function hasTestScript(manifest: string): boolean {
  try {
    const parsed: unknown = JSON.parse(manifest);
    const script = isRecord(parsed) && isRecord(parsed.scripts) ? parsed.scripts.test : undefined;
    return typeof script === 'string' && script.trim() !== '' && !script.includes('no test specified');
  } catch {
    return false;
  }
}

/** `top` is the top of the repository, where the lock file of a package in a monorepo is. */
function checkFor(folder: string, top: string, copy: string[]): string | undefined {
  const has = (name: string, where = folder): boolean => existsSync(join(where, name));
  if (hasTestScript(textOf(folder, 'package.json'))) {
    const locked = has('package-lock.json') ? [] : [folder, top];
    return locked.flatMap((where) => MANAGERS.filter(([lock]) => has(lock, where)))[0]?.[1] ?? 'npm test';
  }
  if (has('Cargo.toml')) return 'cargo test';
  if (has('go.mod')) return 'go test ./...';
  const settings = ['pyproject.toml', 'setup.cfg', 'tox.ini', 'requirements.txt', 'requirements-dev.txt'];
  if (
    ['pytest.ini', 'conftest.py', 'tests/conftest.py'].some((name) => has(name)) ||
    settings.some((name) => /\bpytest\b/.test(textOf(folder, name)))
  ) {
    // The `pytest` of a copied environment would start the interpreter of the original.
    const environment = copy.find((name) => has(`${name}/pyvenv.cfg`));
    return `${environment ? `${environment}/bin/python` : 'python3'} -m pytest`;
  }
  const makefile = textOf(folder, 'GNUmakefile') || textOf(folder, 'Makefile') || textOf(folder, 'makefile');
  const target = ['test', 'check'].find((name) => new RegExp(`^${name} *:(?!:?=)`, 'm').test(makefile));
  return target && `make ${target}`;
}

/** Runs nothing of the repository's. `undefined` unless the folder is in a checkout that has a commit. */
export async function proposalFor(folder: string): Promise<Proposal | undefined> {
  const git = diffs.gitIn(() => diffs.environmentFor(process.env, [folder]));
  const top = await git(['rev-parse', '--verify', 'HEAD'], { cwd: folder })
    .then(async () => diffs.lineOf(await git(['rev-parse', '--show-toplevel'], { cwd: folder })))
    .catch(() => undefined);
  if (top === undefined) return undefined;
  const listing = ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'];
  const ignored = (await git(listing, { cwd: top, asOwner: true })).toString().split('\0');
  const names = [...new Set(ignored.map((path) => basename(path)))];
  const copy = [...DEPENDENCIES.filter((name) => names.includes(name)), ...names.filter(isEnvironmentFile)];
  return { copy, check: checkFor(folder, top, copy) };
}
