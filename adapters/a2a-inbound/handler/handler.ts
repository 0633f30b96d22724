import {
  type Extension,
  isRecord,
  type ListParams,
  type Router,
  schemas,
  type SendParams,
  type SendScope,
  type StreamResponse,
  type Task,
  type TaskParams,
} from '../../../core/index.js';
import { forms } from '../../kits/agent/index.js';
import type { Cards, AgentAddress } from '../cards/cards.js';
import { inboundErrors } from '../errors.js';
import { readProtoJson } from './proto-json.js';
import {
  NewWebhook,
  readParams,
  WebhookConfig,
  WebhookIds,
  WebhookQuery,
  type Webhooks,
  type WebhookScope,
} from './webhooks.js';

/** One call of an operation, whichever binding has carried it. */
export interface Call extends WebhookScope, AgentAddress {
  caller: string;
  extensions: string[];
  signal: AbortSignal;
}

export type Params = Record<string, unknown>;
export type Result = Promise<unknown> | AsyncGenerator<StreamResponse>;

export const OPERATIONS = [
  'SendMessage',
  'SendStreamingMessage',
  'GetTask',
  'ListTasks',
  'CancelTask',
  'SubscribeToTask',
  'CreateTaskPushNotificationConfig',
  'GetTaskPushNotificationConfig',
  'ListTaskPushNotificationConfigs',
  'DeleteTaskPushNotificationConfig',
  'GetExtendedAgentCard',
] as const;
export type Operation = (typeof OPERATIONS)[number];

/** The version in an `A2A-Version` value, which may be empty. Only major and minor count. */
export function versionIn(asked: unknown): '1.0' | '0.3' | undefined {
  if (asked === undefined || asked === '') return undefined;
  const version = typeof asked === 'string' ? /^(\d\.\d)(\.\d+)?$/.exec(asked)?.[1] : undefined;
  if (version !== '1.0' && version !== '0.3') throw inboundErrors.versionNotSupported();
  return version;
}

export function extensionsIn(header: string | string[] | undefined): string[] {
  return header === undefined ? [] : (String(header).match(/[^,\s]+/g) ?? []);
}

const taskParams = (params: unknown): TaskParams => readProtoJson(schemas.TaskParams, params) as TaskParams;

/**
 * A generator keeps the last value that has passed through it, and a stream may be silent for hours after its snapshot.
 * So once a binding asks for the next event, having encoded the snapshot, the large parts of that are dropped.
 */
async function* droppingSnapshot(
  open: () => Promise<AsyncGenerator<StreamResponse>> | AsyncGenerator<StreamResponse>,
  showsForms: boolean,
): AsyncGenerator<StreamResponse> {
  for await (const event of await open()) {
    if (showsForms) forms.addTo(event);
    yield event;
    if ('task' in event) event.task.artifacts = event.task.history = undefined;
  }
}

/** The operations of A2A on the JSON of 1.0. The router checks the params. */
export class Handler implements Record<Operation, (params: Params, call: Call) => Result> {
  /** The extensions that each agent requires, read from its card once. */
  private readonly required = new Map<string, string[]>();

  constructor(
    readonly router: Router,
    private readonly cards: Cards,
    private readonly webhookService: Webhooks | undefined,
  ) {}

  /** The extensions that the call asks for and the agent has. */
  async activated(call: Call): Promise<string[]> {
    return (await this.extensionsOf(call))
      .map(({ uri }) => uri)
      .filter((uri) => call.extensions.includes(uri));
  }

  async SendMessage(params: Params, call: Call): Promise<unknown> {
    const required = this.required.get(call.agent) ?? (await this.readRequired(call));
    const response = await this.router.send(...this.sending(params, call, required));
    if (this.showsForms(call)) forms.addTo(response);
    return response;
  }

  SendStreamingMessage(params: Params, call: Call): Result {
    return droppingSnapshot(async () => {
      const required = this.required.get(call.agent) ?? (await this.readRequired(call));
      return this.router.stream(...this.sending(params, call, required));
    }, this.showsForms(call));
  }

  GetTask(params: Params, call: Call): Result {
    return this.withForms(this.router.getTask(taskParams(params), call), call);
  }

  async ListTasks(params: Params, call: Call): Promise<unknown> {
    const page = await this.router.listTasks(readProtoJson(schemas.ListParams, params) as ListParams, call);
    if (this.showsForms(call)) for (const task of page.tasks) forms.addTo({ task });
    return page;
  }

  CancelTask(params: Params, call: Call): Result {
    return this.withForms(this.router.cancelTask(taskParams(params), call), call);
  }

  SubscribeToTask(params: Params, call: Call): Result {
    return droppingSnapshot(() => this.router.subscribe(taskParams(params), call), this.showsForms(call));
  }

  CreateTaskPushNotificationConfig(params: Params, call: Call): Result {
    return this.webhooks.create(readParams(NewWebhook, params), call);
  }

  GetTaskPushNotificationConfig(params: Params, call: Call): Result {
    return this.webhooks.get(readParams(WebhookIds, params), call);
  }

  ListTaskPushNotificationConfigs(params: Params, call: Call): Result {
    return this.webhooks.list(readParams(WebhookQuery, params), call);
  }

  DeleteTaskPushNotificationConfig(params: Params, call: Call): Result {
    return this.webhooks.delete(readParams(WebhookIds, params), call).then(() => ({}));
  }

  GetExtendedAgentCard(_params: Params, call: Call): Result {
    return this.cards.extended(call);
  }

  private get webhooks(): Webhooks {
    if (!this.webhookService) throw inboundErrors.pushNotSupported();
    return this.webhookService;
  }

  private showsForms({ extensions, agent }: Call): boolean {
    return extensions.includes(forms.URI) && forms.areOfferedBy(this.router.describe(agent));
  }

  private async withForms(reading: Promise<Task>, call: Call): Promise<Task> {
    const task = await reading;
    if (this.showsForms(call)) forms.addTo({ task });
    return task;
  }

  private async extensionsOf(address: AgentAddress): Promise<Extension[]> {
    return (await this.cards.unsigned(address)).capabilities.extensions;
  }

  private async readRequired(call: Call): Promise<string[]> {
    const required = (await this.extensionsOf(call)).filter((one) => one.required).map(({ uri }) => uri);
    this.required.set(call.agent, required);
    return required;
  }

  private sending(params: Params, call: Call, required: string[]): [SendParams, SendScope] {
    const missing = required.find((uri) => !call.extensions.includes(uri));
    if (missing !== undefined) throw inboundErrors.extensionRequired(missing);

    const { configuration, message, contextId } = params;
    // The last is the .NET SDK's spelling.
    const webhook = isRecord(configuration)
      ? (configuration.taskPushNotificationConfig ??
        configuration.task_push_notification_config ??
        configuration.pushNotificationConfig)
      : undefined;
    const participant =
      webhook === undefined || webhook === null
        ? undefined
        : this.webhooks.withMessage(readParams(WebhookConfig, webhook), call);
    // Clients of codex-a2a-gateway may put the contextId beside the message.
    const isBeside = contextId && isRecord(message) && !message.contextId && !message.context_id;
    const placed = isBeside ? { ...params, message: { ...message, contextId } } : params;
    return [
      readProtoJson(schemas.SendParams, placed) as SendParams,
      participant ? { ...call, participant } : call,
    ];
  }
}
