// `contexts` only talks to a router, so this file loads nothing of the plugin.
import { type Command, type CommandCall, hasCode, type RouterClient, RouterError } from '../../core/index.js';
import type { Listed } from './listing.js';

interface Found {
  context: Listed;
  client: RouterClient;
}

async function allOf(call: CommandCall): Promise<Found[]> {
  // This throws unless at least one router runs.
  await call.client();
  const found: Found[] = [];
  for (const client of await call.clients()) {
    if (!(await client.info())) continue;
    const listed = await client.command('worktree-contexts').catch((error: unknown) => {
      if (hasCode(error, 'COMMAND_NOT_FOUND')) return [];
      throw error;
    });
    found.push(...(listed as Listed[]).map((context) => ({ context, client })));
  }
  return found.sort((a, b) => (b.context.usedAt ?? '').localeCompare(a.context.usedAt ?? ''));
}

function list({ print }: CommandCall, contexts: Listed[]): void {
  if (contexts.length === 0) return print('No context has a worktree or a branch.');
  const rows = [
    ['ID', 'AGENT', 'CALLER', 'CONTEXT', 'LAST USED', 'WORKTREE', 'BRANCH', 'REPOSITORY'],
    ...contexts.map(
      ({ id, agent = '', caller = '', contextId = '', usedAt = '', worktree, branch, repository }) => [
        ...[
          id,
          agent,
          caller,
          contextId,
          usedAt.replace(/\.\d+Z$/, 'Z'),
          worktree ? 'kept' : 'removed',
          branch,
          repository,
        ],
      ],
    ),
  ];
  const widthOf = (at: number): number => Math.max(...rows.map((row) => row[at]?.length ?? 0));
  const widths = rows[0]?.map((_, at) => widthOf(at)) ?? [];
  for (const row of rows)
    print(
      row
        .map((cell, at) => cell.padEnd(widths[at] ?? 0))
        .join('  ')
        .trimEnd(),
    );
}

function named(all: Found[], name: string): Found {
  const exact = all.filter(({ context: { id, contextId, branch } }) =>
    [id, contextId, branch].includes(name),
  );
  const begun = all.filter(
    ({ context: { id, contextId } }) => id.startsWith(name) || contextId?.startsWith(name),
  );
  const [found, ...others] = exact.length > 0 ? exact : begun;
  if (!found || name === '')
    throw new RouterError(
      'CONTEXT_NOT_FOUND',
      `No context is called "${name}". \`a2a-router contexts\` lists them.`,
    );
  if (others.length === 0) return found;
  const ids = [found, ...others].map(({ context }) => context.id).join(', ');
  throw new RouterError('AMBIGUOUS_ID', `"${name}" fits several contexts: ${ids}. Nothing was closed.`);
}

export const contextsCommand: Command = {
  name: 'contexts',
  description: 'list the contexts that have a worktree or a branch, or close some',
  arguments: { '[action]': '"close"', '[contexts...]': 'each by its id, its name or its branch' },
  options: {
    '--delete-branch': 'with close: also delete the branch, with any work that you have not applied',
  },
  async run(call) {
    const [action, ...names] = call.args;
    const deleteBranch = call.options.deleteBranch === true;
    if (action === undefined ? deleteBranch : action !== 'close' || names.length === 0)
      throw new RouterError('USAGE', 'Give `contexts`, or `contexts close ID... [--delete-branch]`.');
    const all = await allOf(call);
    const chosen = action === undefined ? all : [...new Set(names.map((name) => named(all, name)))];
    const contexts = chosen.map(({ context }) => context);
    if (action === undefined) list(call, contexts);
    else
      for (const {
        client,
        context: { id, branch },
      } of chosen) {
        const { tip } = (await client.command('close-worktree-context', { id, deleteBranch })) as {
          tip?: string;
        };
        const ofBranch = deleteBranch
          ? `Deleted the branch ${branch}, which was at ${tip ?? ''}.`
          : `Its work stays on the branch ${branch}.`;
        call.print(`Closed ${id}. ${tip === undefined ? 'It had no work.' : ofBranch}`);
      }
    return { json: { contexts } };
  },
};

export { type Proposal, proposalFor } from './proposal.js';
