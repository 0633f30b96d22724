import type { HttpApp } from '../../../../adapters/kits/http/index.js';
import { hasCode, type Router, type Static, Type } from '../../../../core/index.js';
import type { Sent } from '../../api/index.js';
import { consoleErrors } from '../../errors.js';
import { blocksOf } from '../../views/blocks.js';
import { checked } from './checked.js';

const Outgoing = Type.Object({
  agent: Type.String(),
  messageId: Type.String(),
  text: Type.String({ minLength: 1 }),
  contextId: Type.Optional(Type.String()),
});

/** It is exclusive, because a message to a context that asks would answer a question that the operator has not seen. */
async function send(
  router: Router,
  { agent, text, messageId, contextId }: Static<typeof Outgoing>,
): Promise<Sent> {
  try {
    const sent = await router.submit(
      { message: { messageId, role: 'ROLE_USER', parts: [{ text }], ...(contextId && { contextId }) } },
      { agent, exclusive: true },
    );
    return 'task' in sent ? { taskId: sent.task.id } : { reply: blocksOf(sent.message.parts) };
  } catch (error) {
    throw hasCode(error, 'TASK_ID_REQUIRED') || hasCode(error, 'CONTEXT_BUSY')
      ? consoleErrors.contextBusy()
      : error;
  }
}

export function addMessageRoutes(api: HttpApp, router: Router): void {
  api.post('/messages', ({ body }) => send(router, checked(Outgoing, body)));
}
