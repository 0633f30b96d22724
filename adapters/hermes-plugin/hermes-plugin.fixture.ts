import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { deferred } from '../../core/control/index.js';
import { tempFolder } from '../../core/router.fixture.js';
import { http } from '../a2a-inbound/inbound.fixture.js';

const STAND_IN = fileURLToPath(new URL('stand_in_hermes.py', import.meta.url));

/** A Hermes profile. Each `start()` is one more Hermes process on it, with the plugin loaded. */
export function hermesHome(endpoint, settings = {}) {
  const home = tempFolder();
  const stateFile = join(home, 'plugin-data', 'state.json');
  const write = (name, value) => {
    writeFileSync(join(home, 'next.json'), JSON.stringify(value));
    renameSync(join(home, 'next.json'), join(home, name));
  };
  const configure = (changes) => write('settings.json', { endpoint, ...settings, ...changes });
  configure();
  const profile = {
    configure,
    setSecrets: (secrets) => write('secrets.json', secrets),
    stateText: () => readFileSync(stateFile, 'utf8'),
    saved: (handle) => JSON.parse(profile.stateText()).handles.find(({ handle_id }) => handle_id === handle),
    writeState(content) {
      mkdirSync(join(home, 'plugin-data'), { recursive: true });
      writeFileSync(stateFile, content);
    },
    start: (options) => ({ ...profile, ...startProcess(home, options) }),
  };
  return profile;
}

export const startHermes = (endpoint, settings, options) => hermesHome(endpoint, settings).start(options);

function startProcess(home, { env, terminal } = {}) {
  const child = spawn('python3', ['-B', STAND_IN, home, ...(terminal ? ['terminal'] : [])], {
    env: { PATH: process.env.PATH, ...env },
  });
  let log = '';
  child.stderr.setEncoding('utf8').on('data', (chunk) => (log += chunk));
  child.stdin.on('error', () => {});
  const closed = once(child, 'close');
  const kill = async () => {
    child.kill('SIGKILL');
    await closed;
  };
  onTestFinished(kill);

  const [tools, wakes, failedWakes, calls] = [[], [], [], []];
  createInterface(child.stdout).on('line', (line) => {
    const event = JSON.parse(line);
    if (event.tool) tools.push(event.tool);
    else if (event.wake) wakes.push(event.wake);
    else if (event.failedWake) failedWakes.push(event.failedWake);
    else calls[event.id].resolve(event);
  });
  const tool = (name) => async (args, session) => {
    const id = calls.push(deferred()) - 1;
    child.stdin.write(`${JSON.stringify({ id, tool: name, args: args ?? null, session })}\n`);
    const { reply, raised } = await Promise.race([
      calls[id].promise,
      closed.then(() => ({ raised: `Hermes ended: ${log}` })),
    ]);
    if (raised) throw new Error(raised);
    return JSON.parse(reply);
  };
  const [call, get, wait, list, cancel] = ['call', 'get', 'wait', 'list', 'cancel'].map((name) =>
    tool(`codex_a2a_${name}`),
  );
  const woken = () => wakes.map(({ content }) => /local-\w+/.exec(content)[0]);
  return {
    ...{ call, get, wait, list, cancel, tools, wakes, failedWakes, woken, kill },
    log: () => log,
    unload: tool('unload'),
    /** Sends a message, and waits until its job ends or asks. */
    async ask(args) {
      const sent = await call(args);
      expect(sent).toMatchObject({ ok: true });
      return wait({ task_id: sent.handle });
    },
    /** The handles woken so far, after a further job has shown that the plugin has been through them all. */
    async wokenByNow(agent) {
      const message = `hold marker ${calls.length} of ${child.pid}`;
      const { handle } = await call({ message });
      agent.release(message);
      await expect.poll(woken).toContain(handle);
      return woken().filter((other) => other !== handle);
    },
  };
}

/**
 * Stands between the plugin and a router. `fault(method)` may return "drop request", "drop reply", or a
 * function that answers in the router's place.
 */
export async function faultyLink(target, fault = () => undefined) {
  const link = { target, fault, requests: [] };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const { method, params } = JSON.parse(body || '{}');
    link.requests.push({ method, params, headers: request.headers });
    const chosen = link.fault(method);
    if (typeof chosen === 'function') return chosen(response);
    if (chosen === 'drop request') return response.destroy();
    const reply = await http(link.target, { body }).catch(() => undefined);
    if (!reply || chosen === 'drop reply') return response.destroy();
    response.writeHead(reply.status).end(JSON.stringify(reply.body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return Object.assign(link, {
    url: `http://127.0.0.1:${server.address().port}`,
    sent: () => link.requests.filter(({ method }) => method === 'SendMessage'),
  });
}
