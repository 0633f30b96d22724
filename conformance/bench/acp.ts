import { strict as assert } from 'node:assert';
import { execFileSync, spawn } from 'node:child_process';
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

/** In a repository, the router also works out each task's patch. */
function workspaceOf(isInGit: boolean): string {
  const cwd = newFolder();
  const commit =
    'git init -q; git add .; git -c user.name=bench -c user.email=bench@localhost commit -qm files';
  execFileSync('sh', ['-ec', `for n in $(seq 100); do echo $n > $n.txt; done; ${isInGit ? commit : ''}`], {
    cwd,
  });
  return cwd;
}

/** The program with nothing in between, and in no sandbox. It has the preset's settings, so it does the same work. */
async function direct(preset: Preset, home: Record<string, string>, cwd: string) {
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

async function followUp(preset: Preset, modelUrl: string, isInGit: boolean): Promise<Figure> {
  const home = (): Record<string, string> => writeAgentsHome(newFolder(), modelUrl);
  const server = await router(newFolder(), {
    backend: { use: preset.name, workspace: workspaceOf(isInGit), env: home() },
  });
  const [bare, caller] = [await direct(preset, home(), workspaceOf(isInGit)), new Client(server)];
  const ms = await sideBySide(
    41,
    {
      routed: () => timed(() => caller.send(PROMPT, PROMPT, { contextId: 'one' })),
      bare: () => timed(() => bare.prompt()),
    },
    PAUSE_MS,
  );
  await Promise.all([server.stop(), bare.stop()]);
  const what = `A follow-up less ${ALLOWED_MS} ms, to ${preset.title} driven directly, ${isInGit ? 'in a repository' : 'outside git'}`;
  return {
    ...ratio(what, ms.routed - ALLOWED_MS, ms.bare, 'ms', { atMost: 1.1 }),
    from: `${short(ms.routed)} against ${short(ms.bare)} ms`,
  };
}

export async function acp(): Promise<Figure[]> {
  const model = await startScriptedModel((_, reply) => reply.say(PROMPT));
  const figures: Figure[] = [];
  for (const { preset } of [claudeCode, geminiCli, opencode])
    for (const isInGit of [false, true]) figures.push(await followUp(preset, model.url, isInGit));
  await model.close();
  return figures;
}
