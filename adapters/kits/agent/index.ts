/** `a2a-router/agent-kit`: what a backend needs to run a coding agent as a child process. */
export { linesOf } from '../../../core/control/lines.js';
export { type Deferred, deferred } from '../../../core/model/deferred.js';
export { isInside, resolvePath } from '../../../core/model/paths.js';
export { assertOutOfReach, guardedPaths, type GuardedPaths, privatePathsIn } from './guarded-paths.js';
export { register, registered } from './registry.js';
export { type Sandbox, SANDBOXES, sandboxRules } from './sandbox-rules.js';
export {
  type Approval,
  type ApprovalActivity,
  approvalIn,
  type Approver,
  type ProposedChange,
} from './approvals/approval.js';
export { Asker, type AskingRules } from './approvals/asker.js';
export { asideOf, type Decision, resumeMessage } from './approvals/decision.js';
export type { Choice, FormSchema, Prompt } from './approvals/prompt.js';
export { progress } from './progress.js';
