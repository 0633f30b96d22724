import { expect, test } from 'vitest';
import { echoBackend, startRouter, tempFolder } from '../../../../core/router.fixture.js';
import { AgentProcess, endLeftovers, endOrphans, processes, WarmAgent } from '../index.js';

async function newHost() {
  let host;
  await startRouter(
    { backend: echoBackend() },
    { plugins: [{ name: 'host', setup: (_, given) => void (host = given) }] },
  );
  return host;
}

const shell = (script, more) => ({ command: 'sh', args: ['-c', script], cwd: tempFolder(), ...more });
const countOf = async (tag) => (await processes.taggedProcesses(0)).filter((one) => one.tag === tag).length;

test('the output of an agent that has already exited can still be read', async () => {
  const agent = await AgentProcess.start(await newHost(), shell('echo one; echo two; exit 3'));
  expect([await agent.gone, agent.exitCode]).toEqual(['exit status 3', 3]);
  const lines = [];
  for await (const line of agent.lines()) lines.push(line);
  expect(lines).toEqual(['one', 'two']);
});

test('a missing program, and a turn that is already stopped, count as not started', async () => {
  const host = await newHost();
  await expect(AgentProcess.start(host, shell('', { command: 'no-such-agent' }))).rejects.toMatchObject({
    code: 'PROGRAM_NOT_FOUND',
    outcome: 'not-started',
  });
  await expect(AgentProcess.start(host, shell('', { signal: AbortSignal.abort() }))).rejects.toMatchObject({
    outcome: 'not-started',
  });
});

test.runIf(process.platform === 'linux')(
  "a start ends an earlier run's agents, of version 0.1 too, and a detached one only if it is not wanted",
  async () => {
    const host = await newHost();
    const own = await AgentProcess.start(host, shell('exec sleep 40'));
    const [owner] = own.tag.split('/');
    const tags = [`${owner}/earlier/a`, `acp/${owner}/earlier/b`, `detached/${owner}/earlier/c`];
    const marks = [processes.TAG_VARIABLE, 'A2A_ROUTER_CODEX', processes.TAG_VARIABLE];
    for (const [at, tag] of tags.entries())
      await processes.spawnDetached(
        host,
        shell(`exec env -u ${processes.TAG_VARIABLE} ${marks[at]}=${tag} sleep 40`),
      );
    const counts = () => Promise.all([own.tag, ...tags].map(countOf));
    await expect.poll(counts).toEqual([1, 1, 1, 1]);

    await endOrphans(host);
    await endOrphans(host, [tags[2]]);
    expect(await counts()).toEqual([1, 0, 0, 1]);
    await endOrphans(host, []);
    await endLeftovers(own.tag);
    expect(await counts()).toEqual([0, 0, 0, 0]);
  },
);

test('a stale agent is replaced once no lease holds it, and a blocked lease does not', async () => {
  const warm = new WarmAgent(await newHost(), async () => {
    const agent = { isOpen: true, stale: false, stop: async () => void (agent.isOpen = false) };
    return agent;
  });
  let isBlocked = false;
  const { agent } = await warm.lease(() => isBlocked);
  agent.stale = true;
  const isSame = () => warm.use(async (current) => current === agent);
  expect(await isSame()).toBe(true);
  isBlocked = true;
  expect([await isSame(), agent.isOpen]).toEqual([false, false]);
  await warm.stop();
  await expect(warm.lease()).rejects.toMatchObject({ outcome: 'not-started' });
});
