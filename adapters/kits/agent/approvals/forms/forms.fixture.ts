import * as sdk from '@a2a-js/sdk';
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from '@a2a-js/sdk/client';
import { GrpcTransportFactory } from '@a2a-js/sdk/client/grpc';
import { chunk, collect, message, promptOf } from '../../../../../core/router.fixture.js';
import { Asker } from '../asker.js';

export const URI = 'https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1';

export const tagged = (type, data, id) => ({ data, metadata: { [URI]: { type, id } } });
export const input = (data, id) => tagged('structured_input', data, id);
const partsIn = ({ status }, type) =>
  status.message?.parts.filter(({ metadata }) => metadata?.[URI]?.type === type) ?? [];

/** The one form of a task or a status update, if it has any. */
export function formIn(task) {
  const [part, other] = partsIn(task, 'input_schema');
  if (other) throw new Error('The message has two schemas.');
  return part && { id: part.metadata[URI].id, schema: part.data };
}

export const errorsIn = (task) => partsIn(task, 'validation_error').flatMap(({ data }) => data.errors);

export const ORDER = {
  type: 'object',
  properties: { count: { type: 'integer', minimum: 1 } },
  required: ['count'],
};

/** A third party's backend. For each word of its prompt, it asks for an order or for an approval. */
export const askingBackend = (rules) => ({
  name: 'asking',
  async *run(turn) {
    const asker = new Asker(turn, rules);
    const decisions = turn.question ? [(await asker.resume()).decision] : [];
    for (const word of turn.question ? [] : promptOf(turn).split(' ')) {
      const prompt =
        word === 'order'
          ? { kind: 'form', summary: 'How many?', schema: ORDER }
          : { kind: 'command', summary: `Run ${word}?`, details: { command: word } };
      decisions.push(await asker.ask(prompt));
    }
    const said = decisions.map(({ type, value }) => (value ? JSON.stringify(value) : type));
    yield chunk(said.join(' '), { lastChunk: true });
  },
});

const FACTORIES = {
  JSONRPC: JsonRpcTransportFactory,
  'HTTP+JSON': RestTransportFactory,
  GRPC: GrpcTransportFactory,
};

/** The official client, which asks for forms with each request. */
export async function formsClient(url, binding = 'JSONRPC') {
  const client = await new ClientFactory({ transports: [new FACTORIES[binding]()] }).createFromUrl(`${url}/`);
  const options = { serviceParameters: { 'A2A-Extensions': URI } };
  const request = (text, fields, configuration) =>
    sdk.SendMessageRequest.fromJSON({ message: message(text, fields), configuration });
  const send = async (...given) => sdk.Task.toJSON(await client.sendMessage(request(...given), options));
  return {
    send,
    reply: (task, ...parts) => send('', { taskId: task.id, parts }),
    /** Answers the task's form, with its id. */
    fill: (task, data) => send('', { taskId: task.id, parts: [input(data, formIn(task).id)] }),
    stream: async (text) =>
      (await collect(client.sendMessageStream(request(text), options))).map(sdk.StreamResponse.toJSON),
    get: async (id) => sdk.Task.toJSON(await client.getTask(sdk.GetTaskRequest.fromJSON({ id }), options)),
    list: async () =>
      sdk.ListTasksResponse.toJSON(await client.listTasks(sdk.ListTasksRequest.fromJSON({}), options)).tasks,
    async *subscribe(id) {
      for await (const event of client.resubscribeTask(sdk.SubscribeToTaskRequest.fromJSON({ id }), options))
        yield sdk.StreamResponse.toJSON(event);
    },
  };
}
