import {
  type ListQuery,
  OPERATOR,
  type OperatorAnswer,
  type SendParams,
  type TaskParams,
} from '../api/requests.js';
import type { ReloadOptions } from '../api/reload.js';
import type { RunningRouter } from '../api/router.js';
import { version } from './version.js';
import type { SocketServices, AttachParams } from './socket-services.js';
import type { RouterInfo } from './control-protocol.js';
import type { ControlMethod } from './control-server.js';

/** What the operator can ask over the private socket. The router checks the params. */
export function controlMethods(
  router: RunningRouter,
  services: () => SocketServices,
  { background = false, file }: { background?: boolean; file?: string },
): Map<string, ControlMethod> {
  const caller: typeof OPERATOR = OPERATOR;
  const methods: Record<string, ControlMethod> = {
    info: () =>
      Promise.resolve<RouterInfo>({
        pid: process.pid,
        version,
        agents: router.agents,
        facts: router.facts(),
        configFile: file,
      }),
    makeWay: async () => {
      const dispensable = background && (await router.isIdle({ butWaiting: true }));
      if (dispensable) await router.stop();
      return dispensable;
    },
    attach: ({ params }, connection) => services().attach(params as AttachParams, connection),
    command: ({ params }) => services().call(params as { name: string; params: unknown }),
    prune: ({ params }) => router.prune(params as number),
    stop: () => router.stop(),
    drain: (_request, { signal }) => router.drain(signal),
    reload: ({ params }) => router.reload(params as ReloadOptions),
    closeContextOf: ({ params }) => router.contexts.closeOfTask((params as TaskParams).id),
    answer: ({ params }) => router.answerAsOperator(params as OperatorAnswer),
    stream: ({ params, agent = '', activities }, { signal }) =>
      router.stream(params as SendParams, { agent, signal, ...(activities && { activities }) }),
    getTask: ({ params }) => router.getTask(params as TaskParams, { caller }),
    titleOf: ({ params }) => router.titleOf(params as TaskParams, { caller }),
    taskIds: ({ params }) => router.taskIds(String(params)),
    activities: ({ params }) => router.activities(params as TaskParams, { caller }),
    logOf: ({ params }) => router.logOf(params as TaskParams, { caller }),
    listTasks: ({ params, agent }) => router.listTasks(params as ListQuery, { caller, agent }),
    subscribe: ({ params, activities }, { signal }) =>
      router.subscribe(params as TaskParams, { caller, signal, ...(activities && { activities }) }),
    cancelTask: ({ params }, { signal }) => router.cancelTask(params as TaskParams, { caller, signal }),
  };
  return new Map(Object.entries(methods));
}
