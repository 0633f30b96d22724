/**
 * Where worktrees are kept. A sandbox may have to deny all beside the way to its own worktree, and can deny only what
 * exists when its turn begins. So no folder on that way ever gains an entry: each is made with a slot for one
 * worktree, `0`, and with the folders `1` to `4`, which become such folders when they are needed.
 *
 *     worktrees/0/<id>    worktrees/1/0/<id>    worktrees/1/3/0/<id>
 */
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

const SLOT = '0';
const BRANCHES = 4;

/** They are numbered level by level, from `root` as 0. */
function nodeOf(root: string, number: number): string {
  if (number === 0) return root;
  return join(nodeOf(root, Math.floor((number - 1) / BRANCHES)), String(((number - 1) % BRANCHES) + 1));
}

/** Makes a folder's entries, and returns its slot. That comes last, and so shows that the others are there. */
export function openSlotIn(node: string): string {
  for (let name = BRANCHES; name >= 0; name--)
    mkdirSync(join(node, String(name)), { recursive: true, mode: 0o700 });
  return join(node, SLOT);
}

function slotsIn(root: string): string[] {
  const slots: string[] = [];
  for (let slot; existsSync((slot = join(nodeOf(root, slots.length), SLOT)));) slots.push(slot);
  return slots;
}

/** The folder of each context that has one, by its id. Version 0.1.0 made them in `root` itself. */
export function foldersIn(root: string): Map<string, string> {
  const holders = existsSync(root) ? [root, ...slotsIn(root)] : [];
  return new Map(
    holders.flatMap((holder) =>
      readdirSync(holder).flatMap((id) => (id.length > 1 ? [[id, join(holder, id)] as const] : [])),
    ),
  );
}

/** The context's folder, which is made if it has none. It is synchronous, so that no two get one slot. */
export function takeFolder(root: string, id: string): string {
  const left = foldersIn(root).get(id);
  if (left) return left;
  const slots = slotsIn(root);
  const slot = slots.find((one) => readdirSync(one).length === 0) ?? openSlotIn(nodeOf(root, slots.length));
  mkdirSync(join(slot, id), { mode: 0o700 });
  return join(slot, id);
}
