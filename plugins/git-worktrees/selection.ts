import { isRecord, type Metadata } from '../../core/index.js';

/** Where a context works. Each of its tasks has this as `metadata.workspace`, unless nothing was picked. */
export interface Choice {
  /** A name in `repositories`. Without it, the agent's own workspace. */
  repository?: string;
  /** The id of the commit to start from. */
  base?: string;
  /** The task whose result that commit is. */
  from?: string;
}

export function choiceIn({ workspace }: Metadata): Choice {
  const text = (key: keyof Choice): string | undefined =>
    isRecord(workspace) && typeof workspace[key] === 'string' ? workspace[key] : undefined;
  return { repository: text('repository'), base: text('base'), from: text('from') };
}
