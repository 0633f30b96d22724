import type { ContextRecord } from '../../core/store/index.js';

/** A context stays on the node that began its first turn, since that has its thread and its workspace. */
export interface PlacedContext extends ContextRecord {
  node?: string;
  /** What it had on the node that it was taken from, until its next turn begins. */
  left?: { node: string; saved: unknown; opened: boolean; fallback: boolean };
}

const HISTORY_LOST =
  'The node that had this context has stayed away, so this turn began without its history.';

/** What a backend kept for the context is on the disk of the node that it leaves, and is of use only if that takes it again. */
export function leaving({ saved, opened, fallback }: ContextRecord, node: string): Partial<PlacedContext> {
  return {
    node: undefined,
    saved: undefined,
    opened: false,
    fallback: false,
    left: { node, saved, opened, fallback },
  };
}

/** What changes in a context when `node` begins a turn of it. */
export function arriving({ left }: PlacedContext, node: string): Partial<PlacedContext> {
  return { ...(left?.node === node && left), node, left: undefined };
}

/** The context as a turn on `node` would find it. */
export function seenFrom(context: PlacedContext, node: string): PlacedContext {
  const { left } = context;
  if (!left) return context;
  return left.node === node
    ? { ...context, ...left, node: undefined }
    : { ...context, historyLost: HISTORY_LOST };
}
