import { existsSync, statSync } from 'node:fs';
import { join, sep } from 'node:path';
import type { ContextKey, Host, Turn } from '../../../core/index.js';
import { choicesOf, fileRules } from '../../kits/agent/index.js';
import type { OpenedThread } from '../client/protocol.js';
import { attachmentsOf, makeFilesFolder, type MessageFolder } from '../input/attachments.js';
import type { Settings } from '../options.js';
import { DATABASES, homeOf, makeThreadFolders, privateEntriesOf, usualHomeOf } from './codex-home.js';

const {
  credentialStores,
  guardedPaths,
  installationPaths,
  isWithin,
  outermost,
  pathsToDeny,
  privatePathsIn,
  realEntriesOf,
  realPaths,
  withLinkedFiles,
  writeRules,
} = fileRules;

export const PROFILE_NAME = 'a2a_router';

/** Codex keeps these read-only in each writable folder, and makes a mount point for one that is missing. */
const PROTECTED_NAMES = ['.git', '.agents', '.codex', '.aws'];
const PATTERN_CHARACTERS = /[*?[\]]/;

type Access = 'none' | 'read' | 'write';
type Rule = [path: string, access: Access];

/** A permission profile, as Codex's config has it. */
export interface Permissions {
  extends: string;
  filesystem: Record<string, Access>;
  network?: { enabled: boolean };
}

/** The user's sandbox, which the router narrows for each turn. */
export interface BaseSandbox extends Pick<OpenedThread, 'sandbox' | 'activePermissionProfile'> {
  /** Where the user's Codex settings have moved these out of its home. */
  databaseFolder?: string;
  logFolder?: string;
  /** The user has told Codex to give commands the variables that look like secrets. */
  passesSecrets?: boolean;
  /** On Windows, which of Codex's sandboxes keeps the rules. */
  windowsSandbox?: string;
}

export type TurnScope = ContextKey & Pick<Turn, 'settings'>;

/** The user's sandbox as a profile. A built-in one takes nothing from their `sandbox_workspace_write`. */
function profileLike({ sandbox, activePermissionProfile }: BaseSandbox): Permissions {
  if (activePermissionProfile && !activePermissionProfile.id.startsWith(':'))
    return { extends: activePermissionProfile.id, filesystem: {} };
  return {
    extends: sandbox.type === 'readOnly' ? ':read-only' : ':workspace',
    filesystem: {
      ...(sandbox.excludeSlashTmp && { ':slash_tmp': 'read' }),
      ...(sandbox.excludeTmpdirEnvVar && { ':tmpdir': 'read' }),
      ...Object.fromEntries((sandbox.writableRoots ?? []).map((path) => [path, 'write'] as const)),
    },
    network: { enabled: sandbox.networkAccess === true },
  };
}

/** Codex takes a path with certain characters for a pattern, which matches files only. */
const escaped = (path: string): string => path.replace(/[*?[\]{}]/g, '[$&]');

function denial(path: string): Rule {
  if (!PATTERN_CHARACTERS.test(path)) return [path, 'none'];
  return [statSync(path).isDirectory() ? join(escaped(path), '**') : escaped(path), 'none'];
}

/** Codex would make mount points in a pinned folder for those of its protected names that no rule mentions. */
function pin(folder: string): Rule[] {
  const missing = PROTECTED_NAMES.map((name) => join(folder, name)).filter((path) => !existsSync(path));
  return [folder, ...missing].map((path) => [path, 'write']);
}

/** On Linux only a writable folder shows through a denied one, so the files are in a read-only folder within it. */
function opening({ folder, content }: MessageFolder): Rule[] {
  const shown: Rule = [folder, 'write'];
  return existsSync(content) ? [shown, [content, 'read']] : [shown];
}

/** The same for a folder that a plugin shows. Each entry is a mount, which can be neither renamed nor replaced. */
function showing(folder: string): Rule[] {
  return [[folder, 'write'], ...realEntriesOf(folder).map((path): Rule => [path, 'read'])];
}

/** Makes the permission profile of each turn, from what is on disk when that begins. */
export class Confinement {
  private readonly env: NodeJS.ProcessEnv;
  private readonly home: string;
  private readonly profile: Permissions;

  constructor(
    private readonly base: BaseSandbox,
    private readonly settings: Settings,
    private readonly host: Host,
  ) {
    this.env = host.childEnvironment(settings.env);
    this.home = homeOf(this.env, settings.workspace);
    this.profile = profileLike(base);
    fileRules.registerAgentHome(this.home);
  }

  /** Full access cannot be narrowed, and has none. Without a turn, no attached file can be read. */
  async permissionsFor(turn: TurnScope | undefined): Promise<Permissions | undefined> {
    const { base, settings, host, env } = this;
    if (base.sandbox.type !== 'readOnly' && base.sandbox.type !== 'workspaceWrite') return undefined;
    const { workspace, reach } = choicesOf(turn ?? { settings: {} }, settings.workspace);
    const attachments = turn ? await attachmentsOf(turn, host) : [];
    makeFilesFolder(host);
    makeThreadFolders(this.home);

    const guarded = guardedPaths(host);
    const homes = this.knownHomes();
    const databaseFolders = realPaths([...homes, base.databaseFolder ?? env.CODEX_SQLITE_HOME ?? this.home]);
    const logs = base.logFolder === undefined ? [] : [base.logFolder];
    const inState = realPaths(reach.visible).filter((folder) =>
      realPaths([host.stateDir]).some((state) => isWithin(folder, state)),
    );
    // A granted command keeps the denials alone. If those covered its worktree, it would run in the home folder instead.
    const [shown, uncovered] = settings.approvalPolicy === 'never' ? [inState, []] : [[], inState];
    if (uncovered.length > 0) fileRules.makeStateFolders(host.stateDir);
    const isShown = (path: string): boolean => shown.some((folder) => isWithin(path, folder));
    const secrets = pathsToDeny(
      [...this.credentials(), ...guarded.hidden, ...homes.flatMap(privateEntriesOf), ...logs],
      [
        ...settings.allowRead,
        ...(settings.hideStore ? [] : privatePathsIn(host.stateDir)),
        ...uncovered,
        settings.workspace,
        ...realPaths([workspace]).filter((folder) => !isShown(folder)),
      ],
    );
    const needed = [
      ...reach.visible.filter((path) => !realPaths([path]).some(isShown)),
      ...installationPaths(),
      ...this.codexPaths(),
    ];
    const denied = outermost([...secrets, ...pathsToDeny(reach.hidden, needed)]);
    const roots = this.writableRoots([workspace, ...reach.writable]);
    const isDenied = (path: string): boolean => denied.some((folder) => isWithin(path, folder));
    const { readOnly, pinned } = writeRules(
      [
        ...denied,
        ...guarded.readOnly,
        ...reach.readOnly,
        this.home,
        ...databaseFolders,
        ...this.codexPaths(),
      ],
      roots,
    );

    // Of two rules for one path, the later holds.
    const rules: Rule[] = [
      ...[
        ...shown.filter(isDenied).flatMap(showing),
        ...(base.sandbox.type === 'readOnly'
          ? []
          : realPaths([...realPaths([workspace]).filter(isShown), ...reach.writable])
        ).map((path): Rule => [path, 'write']),
        ...pinned.flatMap(pin),
        ...readOnly.map((path): Rule => [path, 'read']),
        ...attachments.filter(({ folder }) => isDenied(folder)).flatMap(opening),
      ].filter(([path]) => this.canName(path)),
      ...denied.map(denial),
      ...databaseFolders
        .filter((folder) => !isDenied(folder))
        .map((folder): Rule => [join(escaped(folder), DATABASES), 'none']),
    ];
    return { ...this.profile, filesystem: { ...this.profile.filesystem, ...Object.fromEntries(rules) } };
  }

  /** The settings of a thread that has this profile. */
  configWith(name: string, permissions: Permissions): Record<string, unknown> {
    // These only look like secrets, and git fails without them.
    const gitKeys = Object.entries(this.env).filter(([variable]) => /^GIT_CONFIG_KEY_\d+$/.test(variable));
    return {
      [`permissions.${name}`]: permissions,
      // A later change to the user's config must not leave the rules without it.
      ...(this.base.windowsSandbox && { 'windows.sandbox': this.base.windowsSandbox }),
      // Commands cannot read the snapshot of the user's shell, so each has to start that shell itself.
      'features.shell_snapshot': false,
      'shell_environment_policy.ignore_default_excludes': this.base.passesSecrets ?? false,
      ...Object.fromEntries(gitKeys.map(([key, value]) => [`shell_environment_policy.set.${key}`, value])),
    };
  }

  /** The `env` option may give Codex another home folder than the owner's, whose stores it must not read either. */
  private credentials(): string[] {
    const allowed = realPaths(this.settings.allowRead);
    const stores = realPaths([this.env, process.env].flatMap(credentialStores));
    return withLinkedFiles(stores.filter((store) => !allowed.includes(store)));
  }

  /** This Codex's home, the owner's own, and those of other agents. */
  private knownHomes(): string[] {
    return realPaths([
      ...[this.env, process.env].flatMap((env) => [usualHomeOf(env), homeOf(env, this.settings.workspace)]),
      ...fileRules.agentHomes(),
    ]).filter((home) => statSync(home).isDirectory());
  }

  private canName(path: string): boolean {
    if (!PATTERN_CHARACTERS.test(path)) return true;
    this.host.log.warn({ path }, 'Codex takes no rule but a denial for a path with * ? [ or ]. Rename it.');
    return false;
  }

  /** Codex's own program runs outside its sandbox. */
  private codexPaths(): string[] {
    return realPaths([this.settings.bin].filter((bin) => bin.includes(sep))).flatMap((real) => [
      this.settings.bin,
      /^.*?[/\\]node_modules(?=[/\\])/.exec(real)?.[0] ?? real,
    ]);
  }

  private writableRoots(work: string[]): { exact: string[]; coarse: string[] } {
    const { sandbox } = this.base;
    if (sandbox.type === 'readOnly') return { exact: [], coarse: [] };
    const folders = [...work, ...(sandbox.writableRoots ?? [])];
    const temp = [
      ...(sandbox.excludeSlashTmp ? [] : ['/tmp']),
      ...(sandbox.excludeTmpdirEnvVar || !this.env.TMPDIR ? [] : [this.env.TMPDIR]),
    ];
    // Pinning a folder makes it writable, which the user's own profile may have ruled out.
    return this.profile.extends.startsWith(':')
      ? { exact: folders, coarse: temp }
      : { exact: [], coarse: [...folders, ...temp] };
  }
}
