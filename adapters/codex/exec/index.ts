import { type Backend, defineFactory, errors } from '../../../core/index.js';
import { gitDiff } from '../../../plugins/git-diff/index.js';
import {
  assertWorkspace,
  checkCodex,
  codexErrors,
  CodexOptions,
  describeCodex,
  endLeftovers,
  endOrphans,
  settingsOf,
  validateMessage,
} from '../app-server/index.js';
import { execTurn, type SavedContext, type Setting } from './exec-turn.js';
import { survey } from './survey.js';

/**
 * OpenAI Codex, through one `codex exec` for each turn. It streams no text and asks nothing, so it serves best as the
 * fallback of `codexAppServer`.
 *
 * @example
 * fallback: codexCli({ workspace: '../shop', sandbox: 'workspace-write' })
 */
export const codexCli = defineFactory(CodexOptions, (options): Backend => {
  let setting: Setting | undefined;
  const backend: Backend<string, SavedContext> = {
    name: 'codex-cli',
    plugins: [gitDiff()],
    async start(host) {
      const settings = settingsOf(options, host);
      await endOrphans(host);
      setting = { settings, host, survey: await survey(settings, host) };
    },
    describe() {
      const found = setting?.survey.confirmed ? setting.survey.sandbox : undefined;
      return describeCodex(setting?.settings.workspace ?? options.workspace, options.sandbox, found);
    },
    check: (host) => checkCodex(options, host),
    validate: validateMessage,
    run(turn) {
      if (!setting) throw codexErrors.neverSent();
      assertWorkspace(turn, setting.settings.workspace);
      return execTurn(turn, setting);
    },
    recover({ saved }) {
      throw saved.task === undefined ? codexErrors.neverSent() : errors.noProof();
    },
    cancel: ({ task }) => endLeftovers((tag) => tag === task),
  };
  return backend;
});

export default codexCli;
