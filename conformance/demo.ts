import { randomBytes, randomUUID } from 'node:crypto';
import { mkdir, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SendMessageRequest, StreamResponse as SdkStreamResponse } from '@a2a-js/sdk';
import { ClientFactory } from '@a2a-js/sdk/client';
import { a2aInbound, codexAppServer } from '../adapters/index.js';
import { createRouter } from '../index.js';
import { stateName, type StreamResponse, textOf } from '../core/index.js';
import { type ModelScript, startScriptedModel, writeOfflineHome } from './index.js';

const PROMPT = 'Create hello.txt with a greeting.';
const TOKEN = randomBytes(32).toString('hex');

const script: ModelScript = async ({ toolOutputs }, reply) => {
  if (toolOutputs.length === 0) {
    reply.say('I will write the file with a shell command.', 'commentary');
    reply.command('echo "Hello from Codex" > hello.txt', { login: false });
    return;
  }
  const answer = reply.open();
  for (const word of 'I ran a command that writes a greeting to hello.txt.'.split(/(?= )/)) {
    answer.write(word);
    await sleep(60);
  }
  answer.end();
};

function show(event: StreamResponse): void {
  if ('task' in event) console.log(`task      ${event.task.id}`);
  if ('statusUpdate' in event) {
    const { state, message } = event.statusUpdate.status;
    console.log(`${stateName(state).padEnd(9)} ${textOf(message?.parts)}`.trimEnd());
  }
  if ('artifactUpdate' in event) {
    const { artifact, append, lastChunk } = event.artifactUpdate;
    process.stdout.write(`${append ? '' : 'answer    '}${textOf(artifact.parts)}${lastChunk ? '\n' : ''}`);
  }
}

async function demonstrate(folder: string, modelUrl: string): Promise<void> {
  const workspace = join(folder, 'workspace');
  await mkdir(workspace);
  const env = await writeOfflineHome({ home: join(folder, 'codex-home'), modelUrl });
  const entry = a2aInbound({ port: 0, agents: ['codex'] });
  const router = await createRouter({
    stateDir: join(folder, 'state'),
    logLevel: 'warn',
    agents: { codex: { backend: codexAppServer({ workspace, sandbox: 'workspace-write', env }) } },
    plugins: [entry],
  });
  try {
    console.log(`send      "${PROMPT}" to ${entry.url ?? ''}`);
    const client = await new ClientFactory().createFromUrl(entry.url ?? '');
    const message = { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text: PROMPT }] };
    const options = { serviceParameters: { authorization: `Bearer ${TOKEN}` } };
    for await (const event of client.sendMessageStream(SendMessageRequest.fromJSON({ message }), options)) {
      show(SdkStreamResponse.toJSON(event) as StreamResponse);
    }
    console.log(`\nhello.txt holds: ${(await readFile(join(workspace, 'hello.txt'), 'utf8')).trim()}`);
  } finally {
    await router.stop();
  }
}

console.log('The router, the A2A client and the Codex binary below are real.');
console.log('The model is SCRIPTED: its words are fixed, and no account or network is used.\n');
// Only on Linux does a router take calls without one.
process.env.CODEX_A2A_BEARER_TOKEN = TOKEN;
const folder = await mkdtemp(join(tmpdir(), 'a2a-router-demo-'));
// Neither the router nor Codex is to see or leave anything in the user's own home folder.
Object.assign(process.env, { HOME: folder, XDG_STATE_HOME: folder });
const model = await startScriptedModel(script);
try {
  await demonstrate(folder, model.url);
} finally {
  await model.close();
  await rm(folder, { recursive: true, force: true });
}
