import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { devNull } from 'node:os';
import { join } from 'node:path';
import { programFor } from '../../../../adapters/kits/agent/processes/windows.js';
import { hasCode, RouterError } from '../../../../core/control/index.js';

/** A hook may lie in the checkout, where the patch can have written it. */
const INERT = [`core.hooksPath=${devNull}`, 'core.fsmonitor=false', 'submodule.recurse=false'];
/** An index of our own is whole, and leaves no shared part behind. */
const PLAIN_INDEX = ['core.sparseCheckout=false', 'index.sparse=false', 'core.splitIndex=false'];

interface GitOptions {
  input?: Buffer | string;
  env?: Record<string, string>;
  config?: string[];
}

interface GitResult {
  ok: boolean;
  /** As Latin-1, which carries the bytes of any file name there and back. */
  output: string;
  complaint: string;
}

export const fieldsOf = (output: string): string[] => output.split('\0').slice(0, -1);

/** Runs git in one folder, with the owner's own settings, so that their filters and line endings hold. */
export class Git {
  constructor(
    readonly cwd: string,
    private readonly fixed: GitOptions = {},
  ) {}

  attempt(args: string[], { input = '', env, config = [] }: GitOptions = {}): Promise<GitResult> {
    const settings = [...INERT, ...(this.fixed.config ?? []), ...config].flatMap((one) => ['-c', one]);
    const options = {
      cwd: this.cwd,
      env: { ...process.env, LC_ALL: 'C', GIT_LITERAL_PATHSPECS: '1', ...this.fixed.env, ...env },
      encoding: 'buffer',
      maxBuffer: Infinity,
    } as const;
    return new Promise((resolve, reject) => {
      const child = execFile(
        programFor('git', process.env),
        [...settings, ...args],
        options,
        (error, stdout, stderr) => {
          if (hasCode(error, 'ENOENT')) reject(new RouterError('GIT_FAILED', 'git is not on the PATH.'));
          else
            resolve({ ok: !error, output: stdout.toString('latin1'), complaint: stderr.toString().trim() });
        },
      );
      child.stdin?.on('error', () => undefined).end(input, 'latin1');
    });
  }

  /** What git prints, without the last line break. */
  async run(args: string[], options?: GitOptions): Promise<string> {
    const { ok, output, complaint } = await this.attempt(args, options);
    if (!ok) throw new RouterError('GIT_FAILED', `Nothing was changed. git ${args[0] ?? ''}: ${complaint}`);
    return output.replace(/\n$/, '');
  }

  /** The id of what a revision names, if the repository has it. */
  async find(revision: string): Promise<string | undefined> {
    const { ok, output } = await this.attempt(['rev-parse', '-q', '--verify', '--end-of-options', revision]);
    return ok ? output.trim() : undefined;
  }
}

/** The checkout that the user stands in. */
export class Checkout extends Git {
  private constructor(
    top: string,
    readonly gitDir: string,
    /** For temporary files. It is in git's folder, which is on the checkout's disk and in nobody's way. */
    readonly scratch: string,
    readonly isShallow: boolean,
  ) {
    super(top, { env: { GIT_DIR: gitDir, GIT_WORK_TREE: top } });
  }

  static async use<T>(folder: string, work: (checkout: Checkout) => Promise<T>): Promise<T> {
    const asked = ['rev-parse', '--show-toplevel', '--absolute-git-dir', '--is-shallow-repository'];
    const { ok, output, complaint } = await new Git(folder).attempt(asked);
    if (!ok)
      throw new RouterError('NOT_A_CHECKOUT', `Run this in the git checkout to apply to. ${complaint}`);
    const [top = '', gitDir = '', shallow] = Buffer.from(output, 'latin1').toString().split('\n');
    const scratch = await mkdtemp(join(gitDir, 'a2a-router-apply-'));
    try {
      return await work(new Checkout(top, gitDir, scratch, shallow === 'true'));
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }

  /** Git on an index that holds this tree, and on an empty folder. Nothing that it does there reaches the checkout. */
  async workbench(tree: string): Promise<Git> {
    const folder = await mkdtemp(join(this.scratch, 'tree-'));
    const env = { GIT_DIR: this.gitDir, GIT_WORK_TREE: folder, GIT_INDEX_FILE: `${folder}.index` };
    const git = new Git(folder, { env, config: PLAIN_INDEX });
    await git.run(['read-tree', tree]);
    return git;
  }

  /** The tree of HEAD, which is empty before the first commit. */
  async committedTree(): Promise<string> {
    return (await this.find('HEAD^{tree}')) ?? this.run(['mktree']);
  }

  async stagedTree(): Promise<string> {
    if (await this.run(['ls-files', '--unmerged']))
      throw new RouterError('UNFINISHED_MERGE', 'The checkout has unresolved conflicts. Resolve them first.');
    return this.run(['write-tree']);
  }

  /** The files in which two trees differ. `version` is the mode and the blob in the second. */
  async changes(from: string, to: string): Promise<Change[]> {
    const output = await this.run(['diff-tree', '-r', '-z', '--no-renames', from, to]);
    return [...output.matchAll(/:\d+ (\d+) \w+ (\w+) (\w)\0([^\0]*)\0/g)].map(
      ([, mode = '', blob = '', status = '', name = '']) => ({ name, status, version: `${mode} ${blob}` }),
    );
  }
}

export interface Change {
  name: string;
  /** Git's letter: `A` for added, `D` for deleted, `M` for modified, `T` for a new type. */
  status: string;
  version: string;
}
