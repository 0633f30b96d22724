import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { userStateFolder } from '../registry.js';
import { realPaths } from './file-rules.js';

/**
 * What to hide so that a process reaches no Unix socket of the machine's. It is for one that has a network of its own, and
 * thus no abstract socket of the machine's. It can then be left to make its own, as test runners, browsers and databases do.
 */
export function socketPlaces(): string[] {
  const listed = [...readFileSync('/proc/net/unix', 'utf8').matchAll(/^(?:\S+ +){7}(\/.*)$/gm)].map(
    ([, path = '']) => path,
  );
  // One that is mounted into a container is in no table there.
  const mounted = realPaths(['/run']).flatMap((run) =>
    readdirSync(run, { withFileTypes: true }).flatMap((entry) =>
      entry.isSocket() ? join(run, entry.name) : [],
    ),
  );
  // A service may make its socket anew, or another beside it.
  const services = realPaths(listed).map((path) => /^\/run\/(?!media\/)[^/]+/.exec(path)?.[0] ?? path);
  return realPaths([...services, ...mounted, '/run/user', userStateFolder()]);
}
