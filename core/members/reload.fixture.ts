import { onTestFinished } from 'vitest';
import { createRouter } from '../../index.js';
import { message, tempFolder } from '../router.fixture.js';

/** A router on what `make()` returns. `reload(make)` has it read what another one returns. */
export async function reloadable(first, stateDir = tempFolder()) {
  let make = first;
  const read = () => ({ stateDir, ...make() });
  const logLines = [];
  const router = await createRouter(read(), {
    logStream: { write: (line) => logLines.push(line) },
    reread: () => ({ config: read() }),
  });
  onTestFinished(() => router.stop());
  const send = async (text, fields, agent = 'agent', returnImmediately = false) =>
    (await router.send({ message: message(text, fields), configuration: { returnImmediately } }, { agent }))
      .task;
  return {
    router,
    logLines,
    send,
    submit: (text, fields, agent) => send(text, fields, agent, true),
    get: (id) => router.getTask({ id }),
    settled: (id) => router.waitForTask({ id }),
    reload(next = make, options = {}) {
      make = next;
      return router.reload(options);
    },
  };
}
