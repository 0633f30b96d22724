import { type Backend, defineBackend, defineFactory, type Host, RouterError, textOf, Type } from 'a2a-router';
import * as kit from 'a2a-router/agent-kit';

/** A line of the agent's stdout. After `ask`, it waits for `true` or `false` on stdin. */
type Line = { say: string } | { ask: string } | { exitCode: number; output: string };

const Options = Type.Object({
  command: Type.String(),
  args: Type.Optional(Type.Array(Type.String())),
  workspace: Type.String(),
});

export default defineFactory(Options, ({ workspace, ...program }): Backend => {
  let host: Host;
  return defineBackend<string>({
    name: 'coding-agent',
    plugins: [kit.gitDiff()],
    describe: () => ({ workspace, settings: ['workspace'], inputModes: ['text/plain'] }),
    async start(given) {
      host = given;
      kit.assertOutOfReach(host, [host.resolvePath(workspace)]);
      await kit.endOrphans(host);
    },
    cancel: ({ task: tag }) => kit.endLeftovers(tag),
    async *run(turn) {
      const asker = new kit.Asker(turn, { approver: 'operator' });
      // After a restart, the message answers a request of an agent that is gone.
      const resumed = turn.question && (await asker.resume());
      const parts = resumed ? kit.resumeMessage(resumed.prompt, resumed.decision) : turn.message.parts;
      const cwd = kit.choicesOf(turn, host.resolvePath(workspace)).workspace;
      const confinement = { workspace: cwd, sandbox: 'workspace-write', network: true } as const;
      const agent = await kit.AgentProcess.start(host, { ...program, cwd, confinement, signal: turn.signal });
      try {
        await turn.save({ task: agent.tag });
        agent.writeLine(JSON.stringify(textOf(parts)));
        let step = { kind: 'command' as const, id: '', command: '' };
        for await (const text of agent.lines()) {
          const line = JSON.parse(text) as Line;
          if ('ask' in line) {
            step = { ...step, id: crypto.randomUUID(), command: line.ask };
            const request = { summary: `Run this?\n${line.ask}`, details: { command: line.ask } };
            const granted = (await asker.ask({ kind: 'command', ...request })).type === 'grant';
            yield { activity: { ...step, state: granted ? 'running' : 'declined' } };
            agent.writeLine(JSON.stringify(granted));
          } else if ('exitCode' in line) {
            yield { activity: { ...step, ...line, state: line.exitCode === 0 ? 'completed' : 'failed' } };
          } else {
            yield { artifact: { artifactId: 'reply', parts: [{ text: line.say }] }, lastChunk: true };
          }
        }
      } finally {
        await agent.stop();
      }
      if (agent.exitCode === 0) return;
      turn.signal.throwIfAborted();
      throw new RouterError('AGENT_EXITED', `The agent ended with ${await agent.gone}.`);
    },
  });
});
