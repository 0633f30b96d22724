import { join } from 'node:path';
import { CODEX_BIN, offlineCodex } from '../../../conformance/codex/codex.fixture.js';
import { startRouter } from '../../../core/router.fixture.js';
import { rpcClient } from '../../a2a-inbound/inbound.fixture.js';
import { a2aInbound, codexAppServer } from '../../index.js';

/** Serves the real Codex of `rig` over A2A. Called again with the same rig, it is a restart. */
export async function serveOn(rig, options = {}, agent = {}) {
  const entry = a2aInbound({ port: 0, agents: ['agent'] });
  const backend = codexAppServer({ bin: CODEX_BIN, workspace: rig.workspace, env: rig.env, ...options });
  const started = await startRouter(
    { backend, ...agent },
    { stateDir: join(rig.root, 'state'), plugins: [entry] },
  );
  return { ...rig, ...started, ...rpcClient(entry.url), url: entry.url, rig };
}

export async function serveCodex(options, rigOptions, agent) {
  return serveOn(await offlineCodex(rigOptions), options, agent);
}

/** As `reply.command`, but the model waits for the command's end. Codex would come back to it after ten seconds. */
export function runToItsEnd(reply, cmd) {
  reply.code(`// @exec: {"yield_time_ms": 300000}
    let last = await tools.exec_command(${JSON.stringify({ cmd, login: false })});
    let { output } = last;
    while (last.session_id) {
      last = await tools.write_stdin({ session_id: last.session_id, chars: '' });
      output += last.output;
    }
    text(output);`);
}

/** A model that runs the command of "$ COMMAND" to its end. */
export const patient = ({ prompt, toolOutputs }, reply) =>
  prompt.startsWith('$ ') && toolOutputs.length === 0 ? runToItsEnd(reply, prompt.slice(2)) : 'default';

/** A PNG of one pixel. */
export const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
