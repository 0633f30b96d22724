import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { appServersOf, offlineCodex, processesOf } from '../../../../conformance/codex/codex.fixture.js';
import { answerOf } from '../../../../core/router.fixture.js';
import { serveOn } from '../codex.fixture.js';

const SERVER = fileURLToPath(new URL('../tiny-mcp.fixture.mjs', import.meta.url));

test(
  'over 80 contexts that each use an MCP server, no server stays and memory levels off',
  { timeout: 300_000 },
  async () => {
    const script = ({ toolOutputs }, reply) =>
      toolOutputs.length ? reply.say('used') : reply.code('await tools.mcp__tiny__nothing({})');
    const rig = await offlineCodex({ script });
    const server = `command = "${process.execPath}", args = ["${SERVER}"], required = true, env_vars = ["CODEX_HOME"]`;
    await rig.writeHome({ settings: [`mcp_servers.tiny = { ${server} }`] });
    const { send } = await serveOn(rig);

    async function kilobytesAfter(contexts) {
      const answers = await Promise.all(
        Array.from({ length: contexts }, async () => answerOf(await send('go'))),
      );
      expect(new Set(answers)).toEqual(new Set(['used']));
      await expect
        .poll(() => processesOf(rig).filter(({ command }) => command.includes(SERVER)).length)
        .toBe(0);
      return Number(execFileSync('ps', ['-o', 'rss=', '-p', String(appServersOf(rig)[0].pid)]));
    }
    const early = await kilobytesAfter(20);
    const late = await kilobytesAfter(60);
    // Threads that were never released would add about a quarter.
    expect(late / early).toBeLessThan(1.15);
  },
);
