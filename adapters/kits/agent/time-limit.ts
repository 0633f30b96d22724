import { runInNewContext } from 'node:vm';
import { isRecord } from '../../../core/index.js';

/**
 * Runs synchronous work that a stranger's input could keep going for ever, and throws if it takes over `ms`.
 * If that time has mostly gone to other programs, the work is run again, so it must change nothing.
 */
export function withTimeLimit<T>(ms: number, work: () => T): T {
  for (const start = process.cpuUsage(); ;) {
    try {
      return runInNewContext('work()', { work }, { timeout: ms }) as T;
    } catch (error) {
      const isTimeout = isRecord(error) && error.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
      if (!isTimeout || process.cpuUsage(start).user / 1000 > ms / 2) throw error;
    }
  }
}
