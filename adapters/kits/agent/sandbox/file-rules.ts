import { existsSync, lstatSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';

const MANY_ENTRIES = 10;
/** Build and test tools write these within node_modules. Node loads no package from them. */
const TOOL_CACHES = ['.cache', '.vite', '.vite-temp'];

/** Compares real paths. A folder is within itself. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/**
 * The paths that exist, with their links resolved. A sandbox cannot mount over a link, and for a missing path it
 * would make a mount point.
 */
export function realPaths(paths: string[]): string[] {
  const real = (path: string): string[] => {
    try {
      return existsSync(path) ? [realpathSync.native(path)] : [];
    } catch {
      // It has just vanished, as a socket or a journal does.
      return [];
    }
  };
  return [...new Set(paths.flatMap(real))];
}

/** Nothing, if it is not a folder that this user may list. */
export function entriesOf(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}

/** What a folder holds, but for links. */
export function realEntriesOf(folder: string): string[] {
  return realPaths(entriesOf(folder)).filter((entry) => dirname(entry) === folder);
}

/** The paths, and the files that are linked from within them, as a dotfile manager links `~/.ssh/id_rsa`. */
export function withLinkedFiles(paths: string[]): string[] {
  const linked = realPaths(realPaths(paths).flatMap(entriesOf)).filter((path) => statSync(path).isFile());
  return [...paths, ...linked];
}

export function outermost(paths: string[]): string[] {
  const all = new Set(paths);
  return [...all].filter((path) => !foldersAbove(path).some((folder) => all.has(folder))).sort();
}

export function foldersAbove(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [...foldersAbove(parent), parent];
}

/** What to deny so that `hidden` cannot be read, but for `visible`. A folder around such a path is denied entry by entry. */
export function pathsToDeny(hidden: string[], visible: string[]): string[] {
  const kept = realPaths(visible);
  const around = (path: string): string[] => {
    if (kept.includes(path)) return [];
    if (!kept.some((inner) => isWithin(inner, path))) return [path];
    return realEntriesOf(path).flatMap(around);
  };
  // Users switch a store off by linking it to /dev/null.
  const denied = realPaths(hidden)
    .flatMap(around)
    .filter((path) => !statSync(path).isCharacterDevice());
  const whole = foldersFullOf(denied).filter((folder) => !kept.includes(folder));
  return outermost([...denied, ...whole]);
}

/** Each rule costs every command a mount, so a folder of nothing but many such paths, such as backups, is one rule. */
function foldersFullOf(paths: string[]): string[] {
  const all = new Set(paths);
  return [...new Set(paths.map((path) => dirname(path)))].filter((folder) => {
    const entries = entriesOf(folder);
    return entries.length >= MANY_ENTRIES && entries.every((entry) => all.has(entry));
  });
}

/** The folders that an agent may write. */
export interface WritableRoots {
  /** Every other file in these has to stay writable. */
  exact: string[];
  /** These may lose a whole subfolder, as the temp folder may. */
  coarse: string[];
}

export interface WriteRules {
  readOnly: string[];
  /** Folders that stay writable, but must not be renamed. */
  pinned: string[];
}

/** Whoever can write the folder that holds a link can point that elsewhere. */
function foldersOfLinksIn(path: string): string[] {
  return [...foldersAbove(path), path]
    .filter((step) => existsSync(step) && lstatSync(step).isSymbolicLink())
    .map((link) => dirname(link));
}

function toolCachesIn(packages: string): string[] {
  const caches = TOOL_CACHES.map((name) => join(packages, name));
  return realPaths(caches).filter((path) => caches.includes(path));
}

/** What keeps an agent from changing the `guarded` paths, and from moving them by renaming a folder above them. */
export function writeRules(guarded: string[], { exact, coarse }: WritableRoots): WriteRules {
  const roots = realPaths([...exact, ...coarse]);
  const exactRoots = realPaths(exact);
  const paths = realPaths([...guarded, ...guarded.flatMap(foldersOfLinksIn)]);
  const readOnly = new Set<string>();
  const pinned = new Set<string>();
  for (const root of roots) {
    for (const path of outermost(paths.filter((one) => !roots.includes(one) && isWithin(one, root)))) {
      let step = root;
      for (const name of relative(root, path).split(sep)) {
        step = join(step, name);
        // A root is a mount point, which cannot be renamed, and has its own pass of this loop.
        if (roots.includes(step)) break;
        // A sandbox may keep a folder such as .git read-only by itself, which pinning would undo.
        if (step === path || !exactRoots.includes(root) || name.startsWith('.')) {
          readOnly.add(step);
          if (name === 'node_modules' && exactRoots.includes(root))
            for (const cache of toolCachesIn(step)) pinned.add(cache);
          break;
        }
        pinned.add(step);
      }
    }
  }
  return { readOnly: [...readOnly].sort(), pinned: [...pinned].sort() };
}
