import { cpus, totalmem } from 'node:os';
import { acp } from './acp.js';
import { cluster } from './cluster.js';
import { codex } from './codex.js';
import { type Figure, isMet, short } from './figures.js';
import { interfaces } from './interfaces/interfaces.js';
import { memory } from './memory.js';
import { commands, relay } from './relay.js';
import { pruning, scale } from './scale.js';
import { clusterSearch, search } from './search.js';
import { sends, streams } from './sends.js';
import { worktrees } from './worktrees.js';

const PARTS = new Map<string, () => Promise<Figure[]>>(
  Object.entries({
    sends,
    streams,
    codex,
    acp,
    relay,
    commands,
    interfaces,
    memory,
    scale,
    pruning,
    search,
    worktrees,
    cluster,
    'cluster-search': clusterSearch,
  }),
);

const chosen =
  process.argv.length > 2
    ? process.argv.slice(2)
    : [...PARTS.keys()].filter((name) => !name.startsWith('cluster'));
if (chosen.some((name) => !PARTS.has(name))) {
  console.error(`Name any of: ${[...PARTS.keys()].join(', ')}.`);
  process.exit(2);
}

process.on('SIGINT', () => process.exit(130));
console.log(
  `${cpus().length} × ${cpus()[0]?.model ?? ''}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}\n`,
);
console.log('| Figure | Measured | Result | Target |\n| --- | --- | --- | --- |');
let missed = 0;
for (const name of chosen) {
  for (const figure of (await PARTS.get(name)?.()) ?? []) {
    const { what, from, value, target } = figure;
    const bound = 'atLeast' in target ? `≥ ${short(target.atLeast)}` : `≤ ${short(target.atMost)}`;
    missed += isMet(figure) ? 0 : 1;
    console.log(`| ${what} | ${from} | ${short(value)} | ${bound}${isMet(figure) ? '' : ', missed'} |`);
  }
}
process.exit(missed === 0 ? 0 : 1);
