import { hash } from 'node:crypto';
import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, parse } from 'node:path';
import { configFileIn, configPathsIn, isUserConfig } from '../../../config-schema/places.js';
import { RouterError } from '../../../core/control/index.js';
import { launchd } from './launchd.js';
import { ServiceFile } from './service-file.js';
import type { ServiceManager } from './service-manager.js';
import { systemd } from './systemd.js';

/** The service of one config, installed or not. */
export interface Service {
  name: string;
  config: string;
  manager: ServiceManager;
  file: ServiceFile;
}

/** However its folder is spelt, a config has one name. */
function nameOf(config: string): string {
  const folder = existsSync(dirname(config)) ? realpathSync(dirname(config)) : dirname(config);
  const hasUsualName = configPathsIn(dirname(config)).includes(config);
  if (hasUsualName && existsSync(folder) && isUserConfig(config)) {
    // This throws if the folder has two, which would share the name.
    configFileIn(folder);
    return 'a2a-router';
  }
  const words = (hasUsualName ? basename(folder) : parse(config).name).match(/[A-Za-z\d]+/g) ?? [];
  const digest = hash('sha256', join(folder, basename(config))).slice(0, 8);
  return ['a2a-router', ...words.slice(0, 3).map((word) => word.slice(0, 20)), digest].join('-');
}

/** It does not read the config, which may be broken or gone. */
export function serviceOf(config: string | undefined): Service {
  if (config === undefined)
    throw new RouterError(
      'NO_CONFIG',
      'A service needs a config file. Write one with `a2a-router init`, or name it with --config.',
    );
  if (process.platform !== 'linux' && process.platform !== 'darwin')
    throw new RouterError('NO_SERVICE_MANAGER', 'Services are written only for Linux and macOS.');
  const name = nameOf(config);
  const manager = process.platform === 'linux' ? systemd(name) : launchd(name);
  return { name, config, manager, file: new ServiceFile(manager) };
}
