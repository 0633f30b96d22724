import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import Database from 'better-sqlite3';
import type { DeploymentSettings } from '../deployments/deployment.js';
import { PIECE_MARK } from '../callers/plan.js';

/** A defect that is put in from outside, to show that the run catches it. Each shows when a router is killed. */
export interface Fault {
  /** A module that stands in for the Codex backend. */
  codexBackend?: string;
  tamper?: DeploymentSettings['tamper'];
}

export const FAULTS = {
  'run-again': { codexBackend: fileURLToPath(new URL('rerunning-backend.js', import.meta.url)) },
  'forget-tasks': {
    tamper(file) {
      for (const suffix of ['', '-wal', '-shm']) rmSync(file + suffix, { force: true });
    },
  },
  'rewrite-results': {
    tamper(file) {
      // The log's pages have checksums and those of the main file have none, so the text is moved there first.
      const database = new Database(file);
      database.pragma('wal_checkpoint(TRUNCATE)');
      database.close();
      const bytes = readFileSync(file, 'latin1');
      writeFileSync(file, bytes.replaceAll(PIECE_MARK, PIECE_MARK.toUpperCase()), 'latin1');
    },
  },
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;
