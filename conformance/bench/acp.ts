import { strict as assert } from 'node:assert';
import { spawn } from 'node:child_process';
import { Readable, Writable } from 'node:stream';
import { client, ndJsonStream, PROTOCOL_VERSION } from '@agentclientprotocol/sdk';
import { claudeCode, geminiCli, opencode } from '../../adapters/index.js';
import { writeAgentsHome } from '../model/agents-home.js';
import { startScriptedModel } from '../model/scripted-model.js';
import { Client } from './client.js';
import { type Figure, ratio, short, sideBySide, timed } from './figures.js';
import { end, newFolder, router } from './processes.js';

const PROMPT = 'hello';
const ALLOWED_MS = 10;
/** An agent works on for a moment after a turn, which would slow the next measurement. */
const PAUSE_MS = 150;

type Preset = typeof claudeCode.preset;

/** The program with nothing in between, and in no sandbox. It has the preset's settings, so it does the same work. */
async function direct(preset: Preset, home: Record<string, string>) {
  const cwd = newFolder();
  const env = { ...preset.env?.('workspace-write', home, cwd), ...home };
  preset.prepare?.(env);
  const child = spawn(preset.command, preset.args ?? [], { cwd, env, stdio: ['pipe', 'pipe', 'ignore'] });
  let said = '';
  const { agent } = client({ name: 'bench' })
    .onNotification('session/update', ({ params: { update } }) => {
      if (update.sessionUpdate === 'agent_message_chunk' && update.content.type === 'text')
        said += update.content.text;
    })
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  await agent.request('initialize', { protocolVersion: PROTOCOL_VERSION });
  const _meta = preset.sessionMeta?.('workspace-write');
  const { sessionId } = await agent.request('session/new', { cwd, mcpServers: [], _meta });
  return {
    async prompt(): Promise<void> {
      said = '';
      await agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text: PROMPT }] });
      assert.equal(said, PROMPT);
    },
    stop: () => (child.stdin.end(), end(child)),
  };
}

async function followUp(preset: Preset, modelUrl: string): Promise<Figure> {
  const home = (): Record<string, string> => writeAgentsHome(newFolder(), modelUrl);
  const server = await router(newFolder(), {
    backend: { use: preset.name, workspace: newFolder(), env: home() },
  });
  const [bare, caller] = [await direct(preset, home()), new Client(server)];
  const ms = await sideBySide(
    41,
    {
      routed: () => timed(() => caller.send(PROMPT, PROMPT, { contextId: 'one' })),
      bare: () => timed(() => bare.prompt()),
    },
    PAUSE_MS,
  );
  await Promise.all([server.stop(), bare.stop()]);
  const what = `A follow-up less ${ALLOWED_MS} ms, to ${preset.title} driven directly`;
  return {
    ...ratio(what, ms.routed - ALLOWED_MS, ms.bare, 'ms', { atMost: 1.1 }),
    from: `${short(ms.routed)} against ${short(ms.bare)} ms`,
  };
}

export async function acp(): Promise<Figure[]> {
  const model = await startScriptedModel((_, reply) => reply.say(PROMPT));
  const figures: Figure[] = [];
  for (const { preset } of [claudeCode, geminiCli, opencode]) figures.push(await followUp(preset, model.url));
  await model.close();
  return figures;
}
