import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { appServersOf, offlineCodex, processesOf } from '../../../../conformance/codex/codex.fixture.js';
import { answerOf } from '../../../../core/router.fixture.js';
import { serveOn } from '../codex.fixture.js';

const SERVER = fileURLToPath(new URL('../tiny-mcp.fixture.mjs', import.meta.url));

/** Codex has a lock file for each thread that it has loaded. */
const threadsOf = ({ home }) =>
  readdirSync(join(home, 'thread-writer-locks')).filter((name) => !name.startsWith('.'));

/** Without the pages of its program's file, which are most of its memory, and which the kernel drops as it likes. */
const megabytesOf = (pid) => /RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024;

test(
  'over 80 contexts that each use an MCP server, no server or thread stays and memory levels off',
  { timeout: 300_000 },
  async () => {
    const script = ({ toolOutputs }, reply) =>
      toolOutputs.length ? reply.say('used') : reply.code('await tools.mcp__tiny__nothing({})');
    const rig = await offlineCodex({ script });
    const server = `command = "${process.execPath}", args = ["${SERVER}"], required = true, env_vars = ["CODEX_HOME"]`;
    await rig.writeHome({ settings: [`mcp_servers.tiny = { ${server} }`] });
    const { send } = await serveOn(rig);

    async function megabytesAfter(contexts) {
      const answers = await Promise.all(
        Array.from({ length: contexts }, async () => answerOf(await send('go'))),
      );
      expect(new Set(answers)).toEqual(new Set(['used']));
      await expect
        .poll(() => processesOf(rig).filter(({ command }) => command.includes(SERVER)).length)
        .toBe(0);
      await expect.poll(() => threadsOf(rig)).toEqual([]);
      return megabytesOf(appServersOf(rig)[0].pid);
    }
    const early = await megabytesAfter(20);
    const late = await megabytesAfter(60);
    // Threads that were never released would add about 50 MB.
    expect(late - early).toBeLessThan(30);
  },
);
