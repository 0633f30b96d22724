import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** A model that asks to run each command of "! one ; two" outside its sandbox, and then says what it was told. */
export function escalating({ prompt, toolOutputs }, reply) {
  if (!prompt.startsWith('! ')) return 'default';
  const command = prompt.slice(2).split(' ; ')[toolOutputs.length];
  if (command)
    reply.command(command, {
      login: false,
      sandbox_permissions: 'require_escalated',
      justification: 'I need it',
    });
  else reply.say('over');
}

export const COUNT = '! echo ran >> count';
export const requestIn = (task) => task.status.message.parts[1].data;
export const runsIn = (workspace) =>
  existsSync(join(workspace, 'count'))
    ? readFileSync(join(workspace, 'count'), 'utf8').split('\n').length - 1
    : 0;
