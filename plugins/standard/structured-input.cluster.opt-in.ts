import { expect, test } from 'vitest';
import { COUNT, escalating, runsIn } from '../../adapters/codex/app-server/asking/asking.fixture.js';
import { errorsIn, formIn, formsClient } from '../../adapters/kits/agent/approvals/forms/forms.fixture.js';
import { offlineCodex } from '../../conformance/codex/codex.fixture.js';
import { answerOf } from '../../core/router.fixture.js';
import { postgresForFile, startNode } from '../postgres/postgres.fixture.js';

const database = postgresForFile();

test('on PostgreSQL, a form outlasts a kill -9 with its id and its rules', { timeout: 300_000 }, async () => {
  const { workspace, env } = await offlineCodex({ script: escalating });
  const backend = { use: 'codex-app-server', workspace, sandbox: 'read-only', approvalPolicy: 'on-request' };
  const node = await startNode(await database.server.newDatabase(), 'a', {
    agents: { agent: { backend } },
    env,
  });
  const task = await (await formsClient(node.url)).send(COUNT);
  await node.kill('SIGKILL');
  await node.start();

  const client = await formsClient(node.url);
  const again = await client.reply(task, { data: { decision: 'maybe' } });
  expect([formIn(again), errorsIn(again).length]).toEqual([formIn(task), 1]);
  const done = await client.fill(task, { decision: 'deny', reason: 'Not now.' });
  expect([answerOf(done), runsIn(workspace)]).toEqual([expect.stringMatching(/refused.*Not now/s), 0]);
});
