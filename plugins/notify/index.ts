import { hash } from 'node:crypto';
import {
  ConfigError,
  defineFactory,
  type Finding,
  type Host,
  type Plugin,
  type Router,
} from '../../core/index.js';
import { commandReceiver, launchOf } from './command.js';
import { textsIfNews } from './news.js';
import { EVENTS, noticeOf } from './notice.js';
import { notificationOf } from './notification.js';
import { DEFAULTS, Options, problemsIn } from './options.js';
import { adding, Outbox } from './outbox.js';
import type { Receiver } from './receiver.js';
import { isWebUrl, webhookReceiver } from './webhook.js';

/** Throws if the options name none that can be used. It sends nothing. */
function receiverOf(options: Options, router: Router, host: Host): Receiver {
  const { urlEnv = '', command, textOnly, timeoutSeconds = DEFAULTS.timeoutSeconds } = options;
  if (command) {
    launchOf(command, router, host);
    return commandReceiver(host, () => launchOf(command, router, host), timeoutSeconds);
  }
  const url = options.url ?? host.secret(urlEnv);
  if (url !== undefined && isWebUrl(url)) return webhookReceiver(url, { textOnly, timeoutSeconds });
  const fault = url === undefined ? 'is unset or empty' : 'holds no URL that starts with https:// or http://';
  throw new ConfigError([{ path: 'urlEnv', message: `${urlEnv} ${fault}.` }]);
}

/** A config that is code may have taken its `url` from a variable. */
function secretsOf({ url, urlEnv }: Options): string[] {
  if (url === undefined) return urlEnv === undefined ? [] : [urlEnv];
  return Object.keys(process.env).filter((name) => process.env[name]?.trim() === url);
}

function findingOf({ url, urlEnv, command, on = [...EVENTS] }: Options): Finding {
  const receiver = command ? `the command ${command[0] ?? ''}` : `the webhook in ${urlEnv ?? 'url'}`;
  const message = `Notifications (${on.join(', ')}) go to ${receiver}. None was sent.`;
  const advice = ' Agents can read the config, so keep the URL in the variable that urlEnv names.';
  return url === undefined
    ? { id: 'notify', ok: true, message }
    : { id: 'notify', ok: true, warning: true, message: message + advice };
}

/**
 * Tells the owner, through a webhook or a command, when a task asks, fails, is parked or completes.
 *
 * @example
 * plugins: [notify({ urlEnv: 'SLACK_WEBHOOK_URL', on: ['asked', 'failed'] })]
 */
export const notify = defineFactory(Options, (options): Plugin => {
  const { url, urlEnv, command, on = EVENTS, includeText = false } = options;
  const subscription = {
    receiver: hash('sha256', JSON.stringify({ url, urlEnv, command })).slice(0, 16),
    on,
    giveUpSeconds: options.giveUpSeconds ?? DEFAULTS.giveUpSeconds,
  };
  let running: { outbox: Outbox; receiver: Receiver } | undefined;

  return {
    name: 'notify',
    secrets: secretsOf(options),
    problems: problemsIn(options),
    setup(router, host) {
      router.hooks.commit.tap('notify', (commit) => {
        const notice = noticeOf(commit);
        if (!notice || !on.includes(notice.event)) return;
        const change = adding(notice, subscription, host);
        // Another plugin with this receiver has stored it.
        if (commit.records.some(({ key }) => key === change.key)) return;
        commit.records.push(change);
        commit.afterwards.push(() => running?.outbox.deliver(change.key, notice.event));
      });
      router.hooks.sweep.tapPromise('notify', async (away) => running?.outbox.resume(away));
    },
    start(router, host) {
      const receiver = receiverOf(options, router, host);
      const outbox = new Outbox(host, subscription, async (notice, signal) => {
        const texts = await textsIfNews(notice, router, includeText);
        if (texts) await receiver.send(notificationOf(notice, texts, host.config.file), signal);
      });
      running = { outbox, receiver };
      return outbox.start();
    },
    async stop() {
      await running?.outbox.close();
      await running?.receiver.close?.();
    },
    check(router, host) {
      receiverOf(options, router, host);
      return [findingOf(options)];
    },
  };
});

export default notify;
