import { appendFileSync, existsSync, mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { call, type CommandLine, type Definition, type ServiceManager } from './service-manager.js';

const escaped = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
const string = (text: string): string => `<string>${escaped(text)}</string>`;

function plistOf(label: string, logFile: string, definition: Definition): string {
  const { node, main, config, environment, secretsFile, isDetached, stopSeconds } = definition;
  // launchd reads no file of variables.
  const words = [node, `--env-file=${secretsFile}`, main, 'start', '--config', config];
  const variables = Object.entries(environment).map(([name, value]) => `<key>${name}</key>${string(value)}`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(label)}
  <key>ProgramArguments</key>
  <array>
    ${words.map(string).join('\n    ')}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    ${variables.join('\n    ')}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>AbandonProcessGroup</key><${String(isDetached)}/>
  <key>ExitTimeOut</key><integer>${stopSeconds}</integer>
  <key>StandardOutPath</key>${string(logFile)}
  <key>StandardErrorPath</key>${string(logFile)}
</dict>
</plist>
`;
}

export function launchd(label: string): ServiceManager {
  const file = join(homedir(), 'Library/LaunchAgents', `${label}.plist`);
  const logFile = join(homedir(), 'Library/Logs', `${label}.log`);
  const domain = `gui/${String(process.getuid?.())}`;
  const target = `${domain}/${label}`;
  const bootstrap: CommandLine = ['launchctl', 'bootstrap', domain, file];
  const bootout: CommandLine = ['launchctl', 'bootout', target];
  return {
    title: 'launchd',
    file,
    links: [],
    log: logFile,
    render: (definition) => plistOf(label, logFile, definition),
    comment: (text) => `<!-- ${text} -->`,
    prepare({ secretsFile }) {
      // Node does not start without its --env-file.
      for (const path of [secretsFile, logFile].filter((one) => !existsSync(one))) {
        mkdirSync(dirname(path), { recursive: true });
        appendFileSync(path, '', { mode: 0o600 });
      }
    },
    commands: {
      enable: [['launchctl', 'enable', target]],
      start: [bootstrap],
      restart: [bootout, bootstrap],
      stop: [bootout],
      forget: [],
    },
    async state() {
      const { ok, stdout } = await call(['launchctl', 'print', target]);
      if (!ok && !(await call(['launchctl', 'print-disabled', domain])).ok) return undefined;
      const read = (key: string): string => new RegExp(`^\\s*${key} = (.*)`, 'm').exec(stdout)?.[1] ?? '';
      const pid = Number(read('pid')) || undefined;
      return {
        words: ok ? read('state') || 'loaded' : 'not loaded',
        isActive: ok,
        hasFailed: pid === undefined && /^[1-9]/.test(read('last exit code')),
        pid,
        isEnabled: undefined,
      };
    },
  };
}
