import { spawn } from 'node:child_process';
import { appendFileSync, existsSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readPlist, readUnit } from './readers.fixture.mjs';

/** Stands in for systemctl, loginctl and launchctl. It keeps its state in `folder`, and really runs the service. */
const [folder, python, program, ...args] = process.argv.slice(2);
const { HOME } = process.env;
const at = (name) => join(folder, name);
const has = (name) => existsSync(at(name));

appendFileSync(at('calls'), `${[program, ...args].join(' ')}\n`);
if (has('away')) {
  console.error('Failed to connect to bus: No medium found');
  process.exit(1);
}

function livePid() {
  try {
    const pid = Number(readFileSync(at('pid'), 'utf8'));
    return /\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8')) ? 0 : pid;
  } catch {
    return 0;
  }
}

function start([command, ...words], env) {
  const log = openSync(at('log'), 'a');
  const options = { env: { HOME, ...env }, cwd: '/', detached: true, stdio: ['ignore', log, log] };
  const child = spawn(command, words, options);
  child.unref();
  writeFileSync(at('pid'), String(child.pid));
}

async function stop() {
  if (livePid()) process.kill(livePid());
  while (livePid()) await sleep(20);
  for (const name of ['pid', 'enabled']) rmSync(at(name), { force: true });
}

const actions = {
  'loginctl show-user': () => console.log(`Linger=${has('linger') ? 'yes' : 'no'}`),
  'systemctl daemon-reload': () => {},
  'systemctl enable': () => writeFileSync(at('enabled'), ''),
  'systemctl disable': stop,
  'systemctl start': () => {
    const unit = readUnit(join(HOME, '.config/systemd/user', args.at(-1)));
    start(unit.start, unit.env);
  },
  'systemctl show': () => {
    const pid = livePid();
    const [active, sub] = pid
      ? ['active', 'running']
      : has('pid')
        ? ['activating', 'auto-restart']
        : ['inactive', 'dead'];
    const enabled = has('enabled') ? 'enabled' : 'disabled';
    console.log(`MainPID=${pid}\nActiveState=${active}\nSubState=${sub}\nUnitFileState=${enabled}`);
  },
  'launchctl print-disabled': () => {},
  'launchctl enable': () => {},
  'launchctl bootout': stop,
  'launchctl bootstrap': () => {
    const plist = readPlist(args.at(-1), python);
    start(plist.ProgramArguments, plist.EnvironmentVariables);
  },
  'launchctl print': () => {
    if (!has('pid')) process.exit(113);
    console.log(
      livePid() ? `\tstate = running\n\tpid = ${livePid()}` : '\tstate = not running\n\tlast exit code = 2',
    );
  },
};
await actions[`${program} ${args.find((word) => word !== '--user')}`]();
