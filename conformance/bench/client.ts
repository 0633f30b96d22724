import { strict as assert } from 'node:assert';
import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { Pool } from 'undici';
import { linesOf } from '../../core/control/index.js';
import { type StreamResponse, type Task, textOf } from '../../core/index.js';
import { answerTo } from './servers/script.js';

const HEADERS = { 'content-type': 'application/json', 'a2a-version': '1.0' };

export const sending = (text: string, fields?: object) => ({
  message: { messageId: randomUUID(), role: 'ROLE_USER' as const, parts: [{ text }], ...fields },
});

/** A plain JSON-RPC client, the same for every server. */
export class Client {
  private readonly pool: Pool;

  constructor({ url }: { url: string }) {
    this.pool = new Pool(url, { headersTimeout: 0, bodyTimeout: 0 });
  }

  async call<T>(method: string, params: object): Promise<T> {
    const { result, error } = (await (await this.post(method, params)).json()) as {
      result: T;
      error?: unknown;
    };
    assert.equal(error, undefined, JSON.stringify(error));
    return result;
  }

  /** A blocking send, whose answer is checked. */
  async send(prompt: string, expected = prompt, fields?: object): Promise<Task> {
    const { task } = await this.call<{ task: Task }>('SendMessage', sending(prompt, fields));
    assert.equal(task.status.state, 'TASK_STATE_COMPLETED');
    assert.equal(textOf(task.artifacts?.[0]?.parts), expected);
    return task;
  }

  /** Sends on `connections` at once while `goOn` holds, and returns how many. */
  async flood(
    connections: number,
    goOn: (sent: number) => boolean,
    expect = (prompt: string) => prompt,
  ): Promise<number> {
    let sent = 0;
    const sender = async (): Promise<void> => {
      while (goOn(sent)) {
        const prompt = `message ${++sent}`;
        await this.send(prompt, expect(prompt));
      }
    };
    await Promise.all(Array.from({ length: connections }, sender));
    return sent;
  }

  async stream(prompt: string): Promise<void> {
    await checkStream(await this.post('SendStreamingMessage', sending(prompt)), prompt);
  }

  /** Resolves once the response has begun. Its body waits, unread. */
  async post(method: string, params: object) {
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params });
    const response = await this.pool.request({ path: '/', method: 'POST', headers: HEADERS, body });
    return response.body.on('error', () => undefined);
  }

  close(): Promise<void> {
    return this.pool.destroy();
  }
}

export async function* eventsIn(body: Readable): AsyncGenerator<StreamResponse> {
  for await (const line of linesOf(Readable.from(body, { objectMode: false })))
    if (line.startsWith('data: ')) yield (JSON.parse(line.slice(6)) as { result: StreamResponse }).result;
}

/** Reads a stream to its end, and checks that it holds the whole answer to `prompt`. */
export async function checkStream(body: Readable, prompt: string): Promise<void> {
  let [text, state] = ['', ''];
  for await (const event of eventsIn(body)) {
    if ('artifactUpdate' in event) text += textOf(event.artifactUpdate.artifact.parts);
    if ('statusUpdate' in event) state = event.statusUpdate.status.state;
  }
  assert.equal(state, 'TASK_STATE_COMPLETED');
  assert.ok(text === answerTo(prompt), 'The streamed answer is not whole.');
}
