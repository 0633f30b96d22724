import { type Approval, approvalIn, isPeer } from '../../adapters/kits/agent/index.js';
import {
  type Ask,
  defineFactory,
  isRecord,
  type Plugin,
  type PluginAnswer,
  type Static,
  Type,
} from '../../core/index.js';
import { extrasOf, isTopOfRepository } from './extras.js';
import { allowingRule, denyingRule, type Rule, ruleOf } from './rules.js';
import { byName, unwrapped } from './shell.js';

const NAME = 'approval-rules';

const RuleText = Type.Refine(
  Type.String(),
  (text) => ruleOf(text) !== undefined,
  () => 'must be the leading words of one command, such as "npm test", with no pattern, variable or operator',
);
const rules = (description: string) => Type.Optional(Type.Array(RuleText, { description }));

const Options = Type.Object({
  allow: rules('The leading words of commands that are granted, such as "npm test".'),
  deny: rules('The leading words of commands that are refused, such as "git push". These win.'),
  agents: Type.Optional(
    Type.Array(Type.String(), {
      minItems: 1,
      description: 'The agents that the rules are for. By default, all.',
    }),
  ),
  asOperator: Type.Optional(
    Type.Boolean({ default: false, description: 'Has `allow` also grant what only the operator may grant.' }),
  ),
});
type Options = Static<typeof Options>;

/** A request to run a command on this machine. */
interface CommandRequest {
  approval: Approval;
  command: string;
  workspace: string | undefined;
}

function requestIn({ turn, parts }: Ask, { agents }: Options): CommandRequest | undefined {
  const local = turn.settings.approvalRules;
  const approval = approvalIn({ parts });
  if (!isRecord(local) || approval?.command === undefined || agents?.includes(turn.agent) === false)
    return undefined;
  const workspace = [turn.settings.workspace, local.workspace].find((path) => typeof path === 'string');
  // Another agent's wrapper is the model's own, which Gemini CLI strips in a way that differs from a shell's.
  const command = local.backend === 'codex-app-server' ? unwrapped(approval.command) : approval.command;
  return { approval, command, workspace };
}

/** Why an allowed command goes to a person all the same, if it does. */
function objectionTo(
  { approval, workspace }: CommandRequest,
  rule: Rule,
  { asOperator }: Options,
): string | undefined {
  if (approval.kind !== 'command') return 'it is no request for a command';
  if (approval.approver === 'operator' && !asOperator)
    return 'only the operator may grant it, and asOperator is not set';
  if (byName(rule.words)[0] === 'git' && !isTopOfRepository(workspace))
    return 'the workspace is not the top of a repository, so the agent could give git its settings';
  const extras = extrasOf(approval, workspace);
  return extras.length > 0
    ? `it asks for more than a command in the workspace: ${extras.join(', ')}`
    : undefined;
}

/** It has no words for the agent: an ACP agent would get those as a new prompt, and might ask again without end. */
function answerBy(rule: Rule, decision: 'approve' | 'deny', { code }: Approval): PluginAnswer {
  return { content: { parts: [{ data: { decision, code } }] }, by: `the rule "${rule.text}"` };
}

/**
 * Grants and refuses agents' requests to run a command by its leading words. The rest goes to a person.
 *
 * @example
 * plugins: [approvalRules({ allow: ['npm test', 'git status'], deny: ['git push'] })]
 */
export const approvalRules = defineFactory(Options, (options): Plugin => ({
  name: NAME,
  setup(router) {
    router.assertAgents(options.agents ?? []);
    const allow = options.allow?.flatMap((text) => ruleOf(text) ?? []) ?? [];
    const deny = options.deny?.flatMap((text) => ruleOf(text) ?? []) ?? [];
    const { prepare, ask } = router.hooks.task;

    // Only here is it known which backend has the turn. A peer's request need not say what it will do.
    prepare.tap(NAME, ({ backend, settings }) => {
      if (!isPeer(backend)) settings.approvalRules = { backend: backend.name, workspace: backend.workspace };
    });
    // By its stage, a refusal also wins over the grant of another plugin, or of this one listed again.
    ask.tap({ name: NAME, stage: -1 }, (asked) => {
      const request = requestIn(asked, options);
      const rule = request && denyingRule(request.command, deny);
      return rule && answerBy(rule, 'deny', request.approval);
    });
    ask.tap(NAME, (asked) => {
      const request = requestIn(asked, options);
      const rule = request && allowingRule(request.command, allow, deny);
      if (!rule) return undefined;
      const why = objectionTo(request, rule, options);
      if (why === undefined) return answerBy(rule, 'approve', request.approval);
      asked.turn.log.info({ rule: rule.text, why }, 'a request that a rule allows goes to a person');
      return undefined;
    });
  },
}));

export default approvalRules;
