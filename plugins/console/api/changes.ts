export interface Patch {
  /** In a line that is not UTF-8, each byte past ASCII is the lone surrogate U+DC00 plus that byte. */
  text: string;
  /** The exact bytes, if they are not UTF-8. */
  base64?: string;
}

/** Something that the task changed and its patch lacks. */
export interface Omission {
  note: string;
  names: string[];
  /** How many names were left off. */
  more: number;
}

export interface Check {
  passed: boolean;
  command?: string;
  /** The agent's attempts. */
  rounds?: number;
  seconds?: number;
  exitCode?: number;
  timedOut: boolean;
  /** This router did not run it: a peer, or another agent, says that it did. */
  isReported: boolean;
  /** The agent was sent back to work after it, and no later check ended. */
  isStale: boolean;
  /** The end of it. Missing if the task had no room for it. */
  output?: string;
}

/** How `tasks apply` brings the work into a checkout. */
export interface Apply {
  /** For a shell. */
  command: string;
  /** The task whose work the command brings along. */
  previousTask?: string;
  /** The patch leaves changes out, so the command takes the commits of `branch`. */
  isPartial: boolean;
  branch?: string;
}

/** What an ended task has changed. */
export interface ChangesView {
  patch?: Patch;
  caveats: string[];
  omissions: Omission[];
  check?: Check;
  /** Only work that was done in a worktree has it. */
  apply?: Apply;
}
