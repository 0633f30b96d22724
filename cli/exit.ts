const NODE_MAJOR = parseInt(process.versions.node);

/**
 * Ends the process, though a plugin or a backend that was left behind may hold the event loop open.
 *
 * `process.exit()` waits for V8's compiler threads. From Node 22 on, one of those may itself be waiting for a garbage
 * collection, and the process then hangs for good (https://github.com/nodejs/node/issues/64274). So that comes first.
 */
export function exit(status?: number): never {
  if (NODE_MAJOR >= 22) {
    process.getBuiltinModule('node:v8').setFlagsFromString('--expose-gc');
    process.getBuiltinModule('node:vm').runInNewContext('gc()');
  }
  process.exit(status ?? process.exitCode);
}
