import { mkdirSync, mkdtempSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { writeOfflineHome } from '../../codex/offline-home.js';
import { startScriptedModel } from '../../model/scripted-model.js';
import { lastingPort } from '../../lasting-port.js';
import { watch } from '../../suite/waiting.js';
import type { Deploy, Deployment, DeploymentSettings, Victim } from '../deployments/deployment.js';
import type { Fault } from './faults.js';
import { Ledger, writeRecorder } from './ledger.js';
import { followScripts, type Recorders } from './model-script.js';
import {
  appServersAmong,
  type Process,
  processesOf,
  sigkill,
  leftoversAmong,
} from '../deployments/processes.js';
import { Program } from '../deployments/program.js';
import { TIMEOUT_MS } from '../violation.js';
import { startWebhookSink, type WebhookSink } from '../callers/webhook-sink.js';

const PEER_MAIN = fileURLToPath(new URL('peer-main.js', import.meta.url));

/** Far more than a busy machine holds Codex up. */
const STALL_SECONDS = 12;
/** Twelve responses of the model, which only a script that overspends comes to. */
const TOKENS_PER_TASK = 180;

/** A snapshot costs a login shell for each thread. */
const CODEX_SETTINGS = ['features.shell_snapshot = false'];

/** A deployment with all that surrounds it, in one throw-away folder. */
export interface Testbed {
  folder: string;
  deployment: Deployment;
  ledger: Ledger;
  webhooks: WebhookSink;
  /** All that the owner has been told. */
  notifications: unknown[];
  victims: Victim[];
  /** Starts whatever is down. */
  restart(): Promise<void>;
  /** The processes that are left over, once they have had time to go. */
  leftovers(): Promise<Process[]>;
  /** Also ends what the deployment has left. */
  close(): Promise<void>;
}

/** What a config names. */
interface Surroundings {
  workspace: string;
  peerPort: number;
  recorders: Recorders;
  notifyUrl: string;
}

function configOf(
  { workspace, peerPort, recorders, notifyUrl }: Surroundings,
  fault: Fault,
): DeploymentSettings['config'] {
  const codex = {
    use: fault.codexBackend ?? 'codex-app-server',
    bin: createRequire(import.meta.url).resolve('@openai/codex/bin/codex.js'),
    workspace,
    sandbox: 'workspace-write',
    approvalPolicy: 'on-request',
  };
  // A reply that a kill has swallowed is looked for until `patienceSeconds` are over, which by default takes 15 minutes.
  const peer = { use: 'a2a-peer', url: `http://127.0.0.1:${peerPort}`, patienceSeconds: 2 };
  // There are fewer slots than callers, so that kills also meet queued tasks.
  const limits = { concurrency: 2, recheckSeconds: 1 };
  return {
    agents: {
      codex: { backend: codex, ...limits, onLimit: 'wait', stallSeconds: STALL_SECONDS },
      peer: { backend: peer, ...limits },
    },
    plugins: [
      // The peer's jobs come over MCP, which has no streams or webhooks. They get those over A2A.
      { use: 'a2a-inbound', port: 0, agents: ['codex', 'peer'] },
      { use: 'mcp-outbound', port: 0, agents: ['peer'] },
      { use: 'push-notifications', allowHosts: ['127.0.0.1'] },
      { use: 'budgets', tokensPerTask: TOKENS_PER_TASK },
      { use: 'approval-rules', allow: [recorders.allowed], deny: [recorders.denied] },
      { use: 'notify', url: notifyUrl, on: ['completed', 'failed'] },
    ],
  };
}

export async function createTestbed(deploy: Deploy, fault: Fault): Promise<Testbed> {
  if (process.platform !== 'linux')
    throw new Error('The crash run finds processes in /proc, so it needs Linux.');
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'a2a-crash-')));
  const workspace = join(folder, 'workspace');
  const codexHome = join(folder, 'codex-home');
  mkdirSync(workspace);

  const ledger = new Ledger(join(workspace, 'ledger'));
  const recorders = {
    allowed: writeRecorder(ledger.file, 'allowed'),
    denied: writeRecorder(ledger.file, 'denied'),
  };
  const script = followScripts(ledger.file, recorders);
  const model = await startScriptedModel((request, reply) => {
    // The model would keep every request, each with its whole thread.
    model.requests.length = 0;
    return script(request, reply);
  });
  const webhooks = await startWebhookSink();
  const peerPort = await lastingPort();
  const notifications: unknown[] = [];
  const notifyUrl = webhooks.open('owner', notifications, true);

  const env = { PATH: process.env.PATH, HOME: folder };
  const peerArgs = [PEER_MAIN, String(peerPort), join(folder, 'peer'), ledger.file];
  const peer = new Program(peerArgs, env, join(folder, 'peer.log'));
  const deployment = deploy({
    folder: join(folder, 'deployment'),
    config: configOf({ workspace, peerPort, recorders, notifyUrl }, fault),
    env: {
      ...env,
      ...(await writeOfflineHome({ home: codexHome, modelUrl: model.url, settings: CODEX_SETTINGS })),
    },
    tamper: fault.tamper,
  });

  async function killCodex(): Promise<boolean> {
    // After a kill, the router starts Codex only once a task needs it.
    const running = () => appServersAmong(processesOf(codexHome));
    const [oldest] = await watch(running, (found) => found.length > 0, TIMEOUT_MS);
    return oldest !== undefined && sigkill(oldest);
  }

  async function killPeer(): Promise<boolean> {
    const wasUp = peer.pid !== undefined;
    await peer.kill();
    return wasUp;
  }

  const routers = (): number[] => deployment.nodes().map(({ pid }) => pid);
  let started: Promise<void> | undefined;
  return {
    folder,
    deployment,
    ledger,
    webhooks,
    notifications,
    victims: [
      ...deployment.victims,
      { name: 'codex', affects: ['codex'], kill: killCodex },
      { name: 'peer', affects: ['peer'], kill: killPeer },
    ],
    async restart() {
      await Promise.all([started ? deployment.restart() : (started = deployment.start()), peer.start()]);
    },
    leftovers: () =>
      watch(
        () => leftoversAmong(processesOf(codexHome), routers()),
        (found) => found.length === 0,
        TIMEOUT_MS,
      ),
    async close() {
      await Promise.all([deployment.stop(), peer.kill()]);
      processesOf(codexHome).forEach(sigkill);
      await Promise.all([model.close(), webhooks.close()]);
      ledger.close();
    },
  };
}
