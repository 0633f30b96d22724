import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from '@a2a-js/sdk/client';
import { GrpcTransportFactory } from '@a2a-js/sdk/client/grpc';
import * as sdk from '@a2a-js/sdk';
import { collect, message } from '../../core/router.fixture.js';

const FACTORIES = {
  JSONRPC: JsonRpcTransportFactory,
  'HTTP+JSON': RestTransportFactory,
  GRPC: GrpcTransportFactory,
};
export const BINDINGS = Object.keys(FACTORIES);

/** The official client on one binding of the card at `url`, taking and giving wire JSON. */
export async function sdkClient(url, binding, token) {
  const client = await new ClientFactory({ transports: [new FACTORIES[binding]()] }).createFromUrl(`${url}/`);
  const options = { serviceParameters: token ? { authorization: `Bearer ${token}` } : {} };
  const call =
    (method, Request, Response) =>
    async (params = {}) => {
      const result = await client[method](Request.fromJSON(params), options);
      return Response?.toJSON(result);
    };
  const events = async (stream) => (await collect(stream)).map(sdk.StreamResponse.toJSON);
  const send = call('sendMessage', sdk.SendMessageRequest, sdk.Task);
  return {
    send: (text, fields, configuration) => send({ message: message(text, fields), configuration }),
    stream: (text) =>
      events(client.sendMessageStream(sdk.SendMessageRequest.fromJSON({ message: message(text) }), options)),
    subscribe: (params) =>
      events(client.resubscribeTask(sdk.SubscribeToTaskRequest.fromJSON(params), options)),
    get: call('getTask', sdk.GetTaskRequest, sdk.Task),
    list: call('listTasks', sdk.ListTasksRequest, sdk.ListTasksResponse),
    cancel: call('cancelTask', sdk.CancelTaskRequest, sdk.Task),
    addHook: call(
      'createTaskPushNotificationConfig',
      sdk.TaskPushNotificationConfig,
      sdk.TaskPushNotificationConfig,
    ),
    getHook: call(
      'getTaskPushNotificationConfig',
      sdk.GetTaskPushNotificationConfigRequest,
      sdk.TaskPushNotificationConfig,
    ),
    listHooks: call(
      'listTaskPushNotificationConfig',
      sdk.ListTaskPushNotificationConfigsRequest,
      sdk.ListTaskPushNotificationConfigsResponse,
    ),
    deleteHook: call('deleteTaskPushNotificationConfig', sdk.DeleteTaskPushNotificationConfigRequest),
    extendedCard: async () => sdk.AgentCard.toJSON(await client.getAgentCard(options)),
  };
}
