/** `a2a-router/agent-kit`: what a backend needs to run a coding agent as a child process. */

// Its process
export { AgentProcess, endOrphans, type Launch, type StopTimes } from './processes/agent-process.js';
export { endLeftovers } from './processes/leftovers.js';
export { removeLeftMountPoints, watchMountPoints } from './processes/mount-points.js';
export { type Lease, type ReusableAgent, WarmAgent } from './processes/warm-agent.js';
export * as processes from './processes/index.js';
export { shellWord } from './shell-word.js';

// Its turn
export { mediaTypeOf } from './media-type.js';
export { progress } from './progress.js';
export { withTimeLimit } from './time-limit.js';
export { choicesOf, isFolder, NOTE_ON_LOST_HISTORY, type Reach, type TurnChoices } from './turn.js';
export { isPeer, pickIn, pickUnsupported, WORKSPACE_URI, type WorkspacesService } from './workspace-pick.js';

// Its requests
export {
  type Approval,
  type ApprovalActivity,
  approvalIn,
  type Approver,
  type ProposedChange,
} from './approvals/approval.js';
export { Asker, type AskingRules, lapsedApproval } from './approvals/asker.js';
export { asideOf, type Decision, resumeMessage } from './approvals/decision.js';
export * as forms from './approvals/forms/index.js';
export { lateReplies } from './approvals/late-replies.js';
export { asksForSecret } from './approvals/secrets.js';
export type { Choice, FormSchema, Prompt } from './approvals/prompt.js';

// Its reach
export { type Sandbox, SANDBOXES, sandboxRules } from './sandbox-rules.js';
export type { AgentHome, Confinement } from './sandbox/confinement.js';
export { secretVariables } from './sandbox/credential-stores.js';
export { removeSessions } from './sandbox/process-sandbox.js';
export { assertOutOfReach } from './sandbox/guarded-paths.js';
export { writableFolderOfCode } from './writable-folders.js';
export { launchOutsideSandbox } from './outside-command.js';
export * as fileRules from './sandbox/index.js';

// Its changes
export { gitDiff } from './diffs/plugin.js';
export * as diffs from './diffs/index.js';

// Its timeline
export { deciderOf } from './timeline/replies.js';
export type { ApprovalStep, QuestionStep, Step, StepReply, Work, WorkState } from './timeline/steps.js';
export { Timeline } from './timeline/timeline.js';

// Its home
export { installCommand, type Installer, type InstallTarget } from './commands/install.js';

export { linesOf } from '../../../core/control/lines.js';
export { type Deferred, deferred } from '../../../core/model/deferred.js';
export { isInside, resolvePath } from '../../../core/model/paths.js';
