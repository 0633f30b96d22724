import { readdirSync, readFileSync } from 'node:fs';
import { hasCode } from '../../../core/index.js';

export interface Process {
  pid: number;
  parent: number;
  argv: string[];
  /** Codex gives each command the id of its thread. */
  isCommand: boolean;
}

/** Every live process that has inherited this Codex home, which no other run shares. */
export function processesOf(codexHome: string): Process[] {
  const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
  return pids.flatMap((pid) => {
    const read = (file: string): string => readFileSync(`/proc/${pid}/${file}`, 'utf8');
    try {
      const variables = read('environ').split('\0');
      if (!variables.includes(`CODEX_HOME=${codexHome}`)) return [];
      return {
        pid,
        parent: Number(/^PPid:\s*(\d+)/m.exec(read('status'))?.[1]),
        argv: read('cmdline').split('\0').filter(Boolean),
        isCommand: variables.some((variable) => variable.startsWith('CODEX_THREAD_ID=')),
      };
    } catch {
      // It has ended, or is another user's.
      return [];
    }
  });
}

/** The real binaries, which npm's wrappers start. A fork looks like its parent until it has become a command. */
export function appServersAmong(all: Process[]): Process[] {
  const alike = all.filter(({ argv }) => argv[0]?.endsWith('/codex') && argv[1] === 'app-server');
  return alike.filter(({ parent }) => !alike.some(({ pid }) => pid === parent));
}

/** What should not be there while no task is open: any command, and all that descends from no running router. */
export function leftoversAmong(all: Process[], routers: number[]): Process[] {
  const isOwned = (one: Process | undefined): boolean =>
    one !== undefined && (routers.includes(one.pid) || isOwned(all.find(({ pid }) => pid === one.parent)));
  return all.filter((one) => one.isCommand || !isOwned(one));
}

/** Whether it was still there. */
export function sigkill({ pid }: Process): boolean {
  try {
    return process.kill(pid, 'SIGKILL');
  } catch (error) {
    if (hasCode(error, 'ESRCH')) return false;
    throw error;
  }
}
