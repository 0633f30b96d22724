import { runStopSteps } from '../plugin-commands/run.js';
import { EXIT } from '../output/exit-status.js';
import { routersOf } from '../lookup/routers.js';
import { print, printJson } from '../output/terminal.js';

export async function stop(options: { config?: string; json?: boolean }): Promise<number> {
  const routers = await routersOf(options.config);
  const stopped = [];
  for (const { client, info } of routers) {
    if (info) {
      await client.stop();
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
