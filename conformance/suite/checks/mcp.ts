import { assume, type Check, demand } from '../check.js';
import type { McpSession, ToolReply } from '../mcp-session.js';
import { newId } from '../session.js';
import { callHttp } from '../wire/http.js';
import { at, listAt, textAt } from '../wire/json.js';

const TOOLS = ['chat', 'task_get', 'task_wait', 'task_cancel', 'tasks_list', 'contexts', 'status'];
const PAGE = { section: 'delegation.md', level: 'MUST' } as const;

const handleOf = ({ job }: ToolReply): string => textAt(job, 'bridge_task_id');

function demandState(reply: ToolReply, state: string): void {
  demand(at(reply.job, 'state') === state, `the state "${state}"`, reply);
}

function demandRefusal(reply: ToolReply, occasion: string, code = /./): void {
  const isRefused = at(reply.job, 'ok') === false && code.test(textAt(reply.job, 'error.code'));
  demand(isRefused, `ok: false and a fitting error code for ${occasion}`, reply);
}

export const mcpChecks: Check<McpSession>[] = [
  {
    ...PAGE,
    id: 'mcp.tools',
    title: 'The agent has its seven tools, each with both schemas',
    async run(mcp) {
      const reply = await mcp.listTools();
      for (const name of TOOLS.map((suffix) => `${mcp.agent}_${suffix}`)) {
        const tool = listAt(reply.job, 'tools').find((item) => at(item, 'name') === name);
        demand(at(tool, 'inputSchema') && at(tool, 'outputSchema'), `${name} with its schemas`, reply);
      }
    },
  },
  {
    ...PAGE,
    id: 'mcp.chat',
    title: 'A job completes, is listed, and is not run again under its idempotency key',
    turns: 1,
    async run(mcp) {
      const input = { message: mcp.prompts.complete, idempotency_key: newId() };
      const done = await mcp.finish(input);
      demandState(done, 'completed');
      demand(textAt(done.job, 'result_id'), 'a result_id', done);
      const repeated = await mcp.call('chat', input);
      const isSame =
        handleOf(repeated) === handleOf(done) && at(repeated.job, 'result') === at(done.job, 'result');
      demand(isSame, 'the same job for the same key', done, repeated);
      demandRefusal(
        await mcp.call('chat', { ...input, message: newId() }),
        'a reused key',
        /^idempotency_conflict$/,
      );
      const listed = await mcp.call('tasks_list', {});
      const isListed = listAt(listed.job, 'tasks').some(
        (job) => at(job, 'bridge_task_id') === handleOf(done),
      );
      demand(isListed, 'the job in the list', listed);
    },
  },
  {
    ...PAGE,
    id: 'mcp.refusals',
    title: 'An empty message and an unknown job are refused',
    async run(mcp) {
      demandRefusal(await mcp.call('chat', { message: ' ' }), 'an empty message');
      for (const tool of ['task_get', 'task_wait', 'task_cancel']) {
        demandRefusal(await mcp.call(tool, { task_id: newId() }), 'an unknown job', /not_found/);
      }
    },
  },
  {
    ...PAGE,
    id: 'mcp.cancel',
    title: 'A job outlasts an expired wait, keeps its conversation busy, and can be canceled',
    needs: 'long',
    turns: 1,
    async run(mcp) {
      const input = { message: mcp.prompts.long, mode: 'async', conversation_key: newId() };
      const task_id = handleOf(await mcp.call('chat', input));
      try {
        const waited = await mcp.call('task_wait', { task_id, timeout: 1 });
        assume(!at(waited.job, 'result_id'), 'the long prompt did not keep its job working');
        demand(at(waited.job, 'timed_out') === true, 'timed_out', waited);
        demandRefusal(await mcp.call('chat', input), 'a busy conversation', /^context_busy$/);
      } finally {
        await mcp.call('task_cancel', { task_id });
      }
      demandState(await mcp.settled(task_id), 'canceled');
    },
  },
  {
    ...PAGE,
    id: 'mcp.question',
    title: "A job's question is shown and answered",
    needs: 'ask',
    turns: 2,
    async run(mcp) {
      const asked = await mcp.finish({ message: mcp.prompts.ask });
      assume(at(asked.job, 'state') === 'input_required', 'the ask prompt did not make the job ask');
      demand(
        at(asked.job, 'needs_input') === true && textAt(asked.job, 'result'),
        'needs_input and the question',
        asked,
      );
      const answered = await mcp.finish({ message: mcp.prompts.answer, task_id: handleOf(asked) });
      const wentOn =
        handleOf(answered) === handleOf(asked) &&
        at(answered.job, 'result_id') !== at(asked.job, 'result_id');
      demand(wentOn, 'the same job with a new result', asked, answered);
    },
  },
  {
    ...PAGE,
    id: 'mcp.scope',
    section: 'security.md',
    title: "A call needs a token, and another caller's job does not exist",
    turns: 1,
    async run(mcp) {
      const anonymous = await callHttp({
        method: 'POST',
        url: mcp.url,
        headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream' },
        body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/list' }),
        timeoutMs: mcp.timeoutMs,
      });
      demand(anonymous.status === 401, '401 for no token', anonymous);
      const done = await mcp.finish({ message: mcp.prompts.complete });
      demandRefusal(
        await mcp.call('task_get', { task_id: handleOf(done) }, 'other'),
        "another caller's job",
        /not_found/,
      );
      const listed = await mcp.call('tasks_list', {}, 'other');
      const isShown = listAt(listed.job, 'tasks').some((job) => at(job, 'bridge_task_id') === handleOf(done));
      demand(!isShown, "a list without the first caller's job", listed);
    },
  },
];
