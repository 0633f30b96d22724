import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CODEX_BIN, offlineCodex } from '../../../../conformance/codex/codex.fixture.js';
import { startRouter } from '../../../../core/router.fixture.js';
import { codexAppServer, codexCli } from '../../../index.js';
import { COUNT, escalating, requestIn } from '../asking/asking.fixture.js';
import { serveCodex, serveOn } from '../codex.fixture.js';

const mine = { contextId: 'c' };
const tokensOf = (task) => task.metadata.usage?.totalTokens;

/** "work, then X" has one response of 15 tokens before X. X is a provider's error code, or "hang". */
function script({ prompt, toolOutputs }, reply) {
  const [, works, failure] = /^(work, then )?(hang|\w+_\w+)$/.exec(prompt) ?? [];
  if (!failure) return reply.say('fine');
  if (works && toolOutputs.length === 0) return reply.command('true', { login: false });
  return failure === 'hang' ? new Promise(() => {}) : reply.fail(failure);
}

async function routerOn(factory) {
  const rig = await offlineCodex({ script });
  const backend = factory({ bin: CODEX_BIN, workspace: rig.workspace, env: rig.env });
  const { send, submit, cancel } = await startRouter({ backend }, { stateDir: join(rig.root, 'state') });
  async function end(prompt) {
    if (!prompt.endsWith('hang')) return send(prompt, mine);
    const before = rig.model.requests.length;
    const { id } = await submit(prompt, mine);
    await expect.poll(() => rig.model.requests.length).toBe(before + 2);
    return cancel(id);
  }
  /** The tokens that each of these tasks of one context reports, and those that the model has answered with. */
  return async (...prompts) => {
    const [reported, requests] = [[], []];
    for (const prompt of prompts) {
      const before = rig.model.requests.length;
      reported.push(tokensOf(await end(prompt)));
      requests.push(rig.model.requests.length - before);
    }
    return { reported, requests };
  };
}

describe('codex-app-server', () => {
  test.each([
    ['work, then insufficient_quota', 15],
    ['insufficient_quota', undefined],
    ['work, then rate_limit_exceeded', 15],
    ['work, then context_length_exceeded', 15],
    ['context_length_exceeded', undefined],
    ['work, then hang', 15],
  ])('"%s" reports what it used, and so do the tasks after it', async (prompt, tokens) => {
    const run = await routerOn(codexAppServer);
    const { reported, requests } = await run('one', prompt, 'two', 'three');
    // After an overflow, the next turn has the model shorten the conversation first.
    expect(reported).toEqual([15, tokens, 15 * requests[2], 15]);
  });

  test('a resumed thread is not charged its last response again', async () => {
    const run = await routerOn(codexAppServer);
    const { reported } = await run('work, then insufficient_quota', 'insufficient_quota', 'one');
    expect(reported).toEqual([15, undefined, 15]);
  });

  test('a task that waits through a restart keeps what it had used', async () => {
    const working = (request, reply) => {
      if (request.prompt !== COUNT) return reply.say('over');
      if (request.toolOutputs.length === 0) return reply.command('true', { login: false });
      return escalating({ ...request, toolOutputs: [] }, reply);
    };
    const options = { approvalPolicy: 'on-request', sandbox: 'read-only' };
    const first = await serveCodex(options, { script: working });
    const asked = await first.send(COUNT);
    await first.router.stop();
    const { send, get } = await serveOn(first.rig, options);
    const before = tokensOf(await get(asked.id));
    expect(before).toBeGreaterThanOrEqual(15);
    expect(tokensOf(await send(`deny ${requestIn(asked).code}`, { taskId: asked.id }))).toBe(before + 15);
  });
});

describe('codex-cli', () => {
  test.each(['work, then insufficient_quota', 'work, then context_length_exceeded', 'work, then hang'])(
    '"%s" reports what it used, and so do the tasks after it',
    async (prompt) => {
      const run = await routerOn(codexCli);
      const { reported, requests } = await run('one', prompt, 'two', 'three');
      expect(reported).toEqual([15, 15, 15 * requests[2], 15]);
    },
  );
});
