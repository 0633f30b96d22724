import { dirname, join } from 'node:path';
import { userConfigFolder } from '../../../config-schema/places.js';
import { call, type CommandLine, type Definition, type ServiceManager } from './service-manager.js';

const withoutSpecifiers = (text: string): string => text.replaceAll('%', '%%');
const quoted = (text: string): string => `"${withoutSpecifiers(text).replace(/["\\]/g, '\\$&')}"`;

function commandLine({ node, main, config }: Definition, command: string): string {
  // systemd takes no quote or backslash in a program's path, and reads `$` there in two ways.
  const program = /["'\\$]/.test(node) ? ['/bin/sh', '-c', 'exec "$0" "$@"', node] : [node];
  const words = [...program, main, command, '--config', config];
  return words.map((word) => quoted(word).replaceAll('$', () => '$$')).join(' ');
}

function unitOf(definition: Definition): string {
  const { config, environment, secretsFile, isDetached, stopSeconds } = definition;
  return [
    '[Unit]',
    `Description=a2a-router (${withoutSpecifiers(config)})`,
    '',
    '[Service]',
    'Type=exec',
    `ExecStart=${commandLine(definition, 'start')}`,
    // Unlike SIGHUP, the command fails if the config is bad.
    `ExecReload=${commandLine(definition, 'reload')}`,
    ...Object.entries(environment).map(([name, value]) => `Environment=${quoted(`${name}=${value}`)}`),
    // This one takes no quotes, and is a pattern.
    `EnvironmentFile=-${withoutSpecifiers(secretsFile).replace(/[\\*?[\]]/g, '\\$&')}`,
    'Restart=on-failure',
    'RestartSec=5',
    // The router stops its agents in order, or leaves those that are detached.
    `KillMode=${isDetached ? 'process' : 'mixed'}`,
    `TimeoutStopSec=${stopSeconds}`,
    // Else one task's command that runs out of memory would stop every task.
    'OOMPolicy=continue',
    '',
    '[Install]',
    'WantedBy=default.target',
    '',
  ].join('\n');
}

export function systemd(name: string): ServiceManager {
  const unit = `${name}.service`;
  const folder = join(dirname(userConfigFolder()), 'systemd/user');
  const systemctl = (...args: string[]): CommandLine => ['systemctl', '--user', ...args];
  return {
    title: 'systemd',
    file: join(folder, unit),
    links: [join(folder, 'default.target.wants', unit)],
    log: `\`journalctl --user -u ${name}\``,
    render: unitOf,
    comment: (text) => `# ${text}`,
    commands: {
      enable: [systemctl('daemon-reload'), systemctl('enable', unit)],
      start: [systemctl('start', unit)],
      restart: [systemctl('restart', unit)],
      stop: [systemctl('disable', '--now', unit)],
      forget: [systemctl('daemon-reload')],
    },
    async state() {
      const { ok, stdout } = await call(
        systemctl('show', unit, '--property=ActiveState,SubState,UnitFileState,MainPID'),
      );
      const read = (key: string): string => new RegExp(`^${key}=(.*)`, 'm').exec(stdout)?.[1] ?? '';
      const [active, sub] = [read('ActiveState'), read('SubState')];
      if (!ok || active === '') return undefined;
      return {
        words: `${active} (${sub})`,
        isActive: active !== 'inactive' && active !== 'failed',
        hasFailed: active === 'failed' || sub.includes('auto-restart'),
        pid: Number(read('MainPID')) || undefined,
        isEnabled: read('UnitFileState') === 'enabled',
      };
    },
    async toOutlastLogin() {
      const { stdout } = await call([
        'loginctl',
        'show-user',
        String(process.getuid?.()),
        '--property=Linger',
      ]);
      return stdout.trim() === 'Linger=yes' ? undefined : ['loginctl', 'enable-linger'];
    },
  };
}
