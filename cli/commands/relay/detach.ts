import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';

/**
 * Starts the background router and leaves at once, so that the router is in a session of its own and no descendant of
 * the relay's. Codex ends a relay's whole process group, and acpx every process below it.
 */

const program = fileURLToPath(new URL('./background-router.js', import.meta.url));
spawn(process.execPath, [...process.execArgv, program, ...process.argv.slice(2)], {
  detached: true,
  // The relay reads the router's report from this descriptor.
  stdio: ['ignore', 'ignore', 'ignore', 3],
}).unref();
