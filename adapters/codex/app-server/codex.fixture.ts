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

/** A PNG of one pixel. */
export const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
