import type { ControlClient, LiveTask } from '../../core/index.js';
import { runStopSteps } from '../plugin-commands/run.js';
import { exit } from '../exit.js';
import { EXIT } from '../output/exit-status.js';
import { routersOf } from '../lookup/routers.js';
import { note, print, printJson, table } from '../output/terminal.js';

const listOf = (tasks: LiveTask[]): string =>
  table(tasks.map(({ id, agent, caller }) => ['', id, agent, caller]));

async function drain(client: ControlClient): Promise<void> {
  const callOff = (): never => {
    note('Called off. The router goes on, and begins new turns again.');
    exit(EXIT.canceled);
  };
  process.once('SIGINT', callOff);
  let asking: LiveTask[] = [];
  for await (const live of client.drain()) {
    const working = live.filter(({ isAsking }) => !isAsking);
    asking = live.filter(({ isAsking }) => isAsking);
    if (working.length === 0) process.off('SIGINT', callOff);
    else
      note(
        `Waiting for ${working.length === 1 ? '1 turn' : `${working.length} turns`} to end:\n${listOf(working)}`,
      );
  }
  if (asking.length > 0)
    note(`These wait for an answer, which you can give after the next start:\n${listOf(asking)}`);
}

export async function stop(options: { config?: string; drain?: boolean; json?: boolean }): Promise<number> {
  const routers = await routersOf(options.config);
  const stopped = [];
  for (const { client, info } of routers) {
    if (info) {
      await (options.drain ? drain(client) : client.stop());
      stopped.push({ pid: info.pid, stateDir: client.stateDir });
    }
    await runStopSteps(client);
  }

  if (options.json) printJson({ stopped });
  else if (stopped.length === 0)
    print(
      `No router runs on ${routers.map(({ client }) => client.stateDir).join(' or ')}. For another one, give its --config.`,
    );
  else for (const { pid, stateDir } of stopped) print(`Stopped the router on ${stateDir} (process ${pid}).`);
  return EXIT.ok;
}
