#!/usr/bin/env node
import { exit } from './exit.js';

const [command, flag, config, ...rest] = process.argv.slice(2);

// Codex starts a relay for every thread and waits for it, so its usual spellings do without the parser of the others.
if (
  (command === 'mcp' || command === 'serve') &&
  (flag === undefined || (flag === '--config' && config && rest.length === 0))
) {
  process.exitCode = await (await import('./commands/mcp/mcp.js')).mcp({ config });
} else {
  await import('./program.js');
}

await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write('', flushed))),
);
exit();
