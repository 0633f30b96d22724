import { execFile } from 'node:child_process';
import { shellWord } from '../../../adapters/kits/agent/shell-word.js';

/** What a service runs, whichever manager runs it. Paths are absolute. */
export interface Definition {
  config: string;
  node: string;
  /** The script of this a2a-router. */
  main: string;
  environment: Record<string, string>;
  secretsFile: string;
  /** An agent is meant to outlive the router. */
  isDetached: boolean;
  /** How long the router may take to stop. */
  stopSeconds: number;
}

/** What a manager says of a service. */
export interface ServiceState {
  /** Its own words, such as `active (running)`. */
  words: string;
  /** It runs the service, or keeps trying to. */
  isActive: boolean;
  /** It has seen the router end with an error. */
  hasFailed: boolean;
  pid: number | undefined;
  /** It starts at login. `undefined` if the manager does not say. */
  isEnabled: boolean | undefined;
}

/** A program and its arguments. */
export type CommandLine = [string, ...string[]];

/** systemd or launchd, for one service. */
export interface ServiceManager {
  title: string;
  file: string;
  /** Where the router's log is, as the end of a sentence. */
  log: string;
  render(definition: Definition): string;
  /** A line that the file's reader skips. */
  comment(text: string): string;
  /** Makes what the file expects to exist. */
  prepare?(definition: Definition): void;
  /** `undefined` if the manager does not answer. */
  state(): Promise<ServiceState | undefined>;
  /** What the user has to run so that the service outlasts their login, if anything. */
  toOutlastLogin?(): Promise<CommandLine | undefined>;
  commands: Record<'enable' | 'start' | 'restart' | 'stop' | 'forget', CommandLine[]>;
  /** What `enable` leaves on disk. */
  links: string[];
}

const TIMEOUT_MS = 120_000;

/** Runs a manager's program. It does not throw. */
export function call([program, ...args]: CommandLine, timeout = TIMEOUT_MS) {
  return new Promise<{ ok: boolean; stdout: string; problem: string }>((resolve) => {
    execFile(program, args, { timeout }, (error, stdout, stderr) =>
      resolve({ ok: error === null, stdout, problem: stderr.trim() || (error?.message.trim() ?? '') }),
    );
  });
}

/** As the user would type it. */
export const typed = (command: CommandLine): string => command.map(shellWord).join(' ');
