import { appendFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** Notes each turn in the file `ledger`, and answers with its node and the context's prompts. "hold x" waits for the file "hold x". */
export default ({ folder, node }) => ({
  name: 'ledger',
  describe: () => ({ description: 'Keeps a ledger.', inputModes: ['text/plain'] }),
  closeContext: () => appendFileSync(join(folder, 'ledger'), `${node}: closed\n`),
  async *run(turn) {
    const prompt = turn.message.parts[0].text;
    const prompts = [...(turn.saved.context ?? []), prompt];
    await turn.save({ context: prompts });
    appendFileSync(join(folder, 'ledger'), `${node}: ${prompt}\n`);
    if (prompt === 'ask') await turn.ask('Which?');
    try {
      while (prompt.startsWith('hold') && !existsSync(join(folder, prompt)))
        await sleep(20, undefined, { signal: turn.signal });
    } catch (error) {
      appendFileSync(join(folder, 'ledger'), `${node}: stopped\n`);
      throw error;
    }
    yield { artifact: { artifactId: 'reply', parts: [{ text: `${node}: ${prompts.join(', ')}` }] } };
  },
});
