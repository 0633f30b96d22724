import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, vi } from 'vitest';
import { deferred } from '../../core/control/index.js';
import { tempFolder } from '../../core/router.fixture.js';
import { startScriptedModel, writeOfflineHome } from '../index.js';

export const CODEX_BIN = fileURLToPath(new URL('../../node_modules/.bin/codex', import.meta.url));

/**
 * A workspace and a throw-away Codex home on a scripted model. Unless `script` returns something else first, the model
 * runs a prompt that starts with "$ " as a command and repeats its output, holds one that starts with "hold" in
 * mid-answer until `release(prompt)`, and answers any other with all prompts of its thread. With `draw`, Codex can generate images.
 */
export async function offlineCodex({ script, draw, ...homeOptions } = {}) {
  const root = tempFolder();
  const workspace = join(root, 'workspace');
  const home = join(root, 'codex-home');
  mkdirSync(workspace);

  const gates = new Map();
  const gate = (prompt) => gates.get(prompt) ?? gates.set(prompt, deferred()).get(prompt);
  const model = await startScriptedModel(async (request, reply) => {
    const { prompt, prompts, toolOutputs } = request;
    if (script && (await script(request, reply)) !== 'default') return;
    if (prompt.startsWith('$ ')) {
      if (toolOutputs.length === 0) reply.command(prompt.slice(2), { login: false });
      else reply.say(toolOutputs.join());
    } else if (prompt.startsWith('hold')) {
      const answer = reply.open();
      answer.write('before ');
      await gate(prompt).promise;
      answer.write('after');
      answer.end();
    } else {
      reply.say(prompts.join(' | ').split(/(?= )/));
    }
  }, draw);
  onTestFinished(() => model.close());

  const writeHome = (options) => writeOfflineHome({ home, modelUrl: model.url, images: !!draw, ...options });
  const env = { ...(await writeHome(homeOptions)), HOME: root };
  return {
    root,
    workspace,
    home,
    env,
    model,
    writeHome,
    release: (prompt) => gate(prompt).resolve(),
    /** How often a prompt has reached the model as the start of a turn. */
    turnsOf: (text) =>
      model.requests.filter(({ prompt, toolOutputs }) => prompt === text && !toolOutputs.length).length,
    /** Codex's own file of a thread. */
    recordOf(threadId) {
      const sessions = join(home, 'sessions');
      return readFileSync(
        join(
          sessions,
          readdirSync(sessions, { recursive: true }).find((name) => name.includes(threadId)),
        ),
        'utf8',
      );
    },
    /** Runs the `codex` command on this home. */
    codex: (args, input = '') =>
      execFileSync(CODEX_BIN, args, { env: { ...process.env, ...env }, input, stdio: 'pipe' }),
  };
}

/** As `reply.command`, but the model waits for the command's end. Codex would come back to it after ten seconds. */
export function runToItsEnd(reply, cmd) {
  reply.code(`// @exec: {"yield_time_ms": 300000}
    let last = await tools.exec_command(${JSON.stringify({ cmd, login: false })});
    let { output } = last;
    while (last.session_id) {
      last = await tools.write_stdin({ session_id: last.session_id, chars: '' });
      output += last.output;
    }
    text(output);`);
}

/** A model that runs the command of "$ COMMAND" to its end. */
export const patient = ({ prompt, toolOutputs }, reply) =>
  prompt.startsWith('$ ') && toolOutputs.length === 0 ? runToItsEnd(reply, prompt.slice(2)) : 'default';

/** Every live process that was started with this Codex home: Codex and its commands, and a router that runs it. */
export function processesOf({ home }) {
  if (process.platform !== 'linux') {
    const lines = execFileSync('ps', ['-AEww', '-o', 'pid=,command='], { encoding: 'utf8' }).split('\n');
    return lines
      .filter((line) => line.includes(`CODEX_HOME=${home}`))
      .map((line) => ({ pid: parseInt(line), command: line }));
  }
  return readdirSync('/proc').flatMap((pid) => {
    try {
      if (!readFileSync(`/proc/${pid}/environ`, 'utf8').includes(`CODEX_HOME=${home}\0`)) return [];
      return {
        pid: Number(pid),
        command: readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' '),
      };
    } catch {
      return [];
    }
  });
}

/** The real binaries, without npm's wrapper, and without their children, which look like them between fork and exec. */
export function appServersOf(rig) {
  const found = processesOf(rig).filter(({ command }) => /vendor\S+codex app-server/.test(command));
  if (found.length < 2) return found;
  return found.filter(({ pid }) => {
    const parent = parseInt(spawnSync('ps', ['-o', 'ppid=', '-p', String(pid)], { encoding: 'utf8' }).stdout);
    return parent > 0 && !found.some((other) => other.pid === parent);
  });
}

/** Kills the real binary, and waits until the router in this process has seen its child go. */
export async function killAppServer(rig) {
  const pids = processesOf(rig).flatMap(({ pid, command }) => (command.includes(' app-server') ? pid : []));
  process.kill(appServersOf(rig)[0].pid, 'SIGKILL');
  for (const pid of pids) await vi.waitFor(() => expect(() => process.kill(pid, 0)).toThrow(), 30_000);
  await expect.poll(() => processesOf(rig)).toEqual([]);
}
