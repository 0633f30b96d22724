import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError, Option } from 'commander';
import { clusterDeployment } from './deployments/cluster-deployment.js';
import { crashRun } from './crash-run.js';
import { type FaultName, FAULTS } from './testbed/faults.js';
import { sqliteDeployment } from './deployments/sqlite-deployment.js';
import { summaryOf } from './report/summary.js';

const ROUNDS_PER_NOTE = 10;

function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

const { json, cluster, ...options } = new Command('crash')
  .description('Kills the router, Codex and a peer while they work, and checks what the router promises.')
  .option('--kills <count>', 'how many', positiveInteger, 30)
  .option('--jobs <count>', 'how many deployments run side by side', positiveInteger, 1)
  .option('--seed <seed>', 'fixes the choices and the delays', String(randomInt(1e9)))
  .addOption(new Option('--fault <name>', 'plants a fault that must be caught').choices(Object.keys(FAULTS)))
  .addOption(
    new Option('--cluster', 'runs three nodes on a throw-away PostgreSQL, which is killed too').conflicts(
      'fault',
    ),
  )
  .option('--json', 'prints the report as JSON')
  .parse()
  .opts<{
    kills: number;
    jobs: number;
    seed: string;
    fault?: FaultName;
    json?: boolean;
    cluster?: boolean;
  }>();

const interrupted = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interrupted.abort());

const report = await crashRun({
  ...options,
  deploy: cluster ? clusterDeployment : sqliteDeployment,
  signal: interrupted.signal,
  onRound({ seed, round, seconds }) {
    if (round % ROUNDS_PER_NOTE === 0) console.error(`Seed ${seed}: ${round} kills, ${seconds.toFixed(0)} s`);
  },
});
const { counters, ...rest } = report;
const violations = report.violations.map(({ check, message, evidence }) => ({ check, message, evidence }));
console.log(json ? JSON.stringify({ ...rest, counts: counters.counts, violations }) : summaryOf(report));
process.exitCode = violations.length > 0 ? 1 : 0;
