import { homedir } from 'node:os';
import { join } from 'node:path';
import { resolvePath } from '../kits/agent/index.js';

/** The folder of the Hermes profile that these variables select. */
export function hermesHomeOf(env: NodeJS.ProcessEnv, platform = process.platform): string {
  const [given, localData] = [env.HERMES_HOME?.trim(), env.LOCALAPPDATA?.trim()];
  if (given) return resolvePath(process.cwd(), given);
  if (platform !== 'win32') return join(homedir(), '.hermes');
  return localData ? join(localData, 'hermes') : join(homedir(), 'AppData', 'Local', 'hermes');
}
