import { type Backend, defineFactory, errors } from '../../../core/index.js';
import { endLeftovers, endOrphans } from '../../kits/agent/index.js';
import { checkCodex } from '../client/findings.js';
import { describeCodex, validateMessage } from '../description.js';
import { codexErrors } from '../errors.js';
import { assertWorkspace, CodexOptions, settingsOf } from '../options.js';
import { codexPlugins } from '../plugins.js';
import { execTurn, type Installation, type SavedContext } from './exec-turn.js';
import { survey } from './survey.js';

/**
 * OpenAI Codex, through one `codex exec` for each turn. It streams no text and asks nothing, so it serves best as the
 * fallback of `codexAppServer`.
 *
 * @example
 * fallback: codexCli({ workspace: '../shop', sandbox: 'workspace-write' })
 */
export const codexCli = defineFactory(CodexOptions, (options): Backend => {
  let installation: Installation | undefined;
  const backend: Backend<string, SavedContext> = {
    name: 'codex-cli',
    plugins: codexPlugins(),
    async start(host) {
      const settings = settingsOf(options, host);
      await endOrphans(host);
      installation = { settings, host, survey: await survey(settings, host) };
    },
    describe() {
      const found = installation?.survey.confirmed ? installation.survey.sandbox : undefined;
      const workspace = installation?.settings.workspace ?? options.workspace;
      return { ...describeCodex(workspace, options.sandbox, found), program: options.bin ?? 'codex' };
    },
    check: (host) => checkCodex(options, host),
    validate: validateMessage,
    run(turn) {
      if (!installation) throw codexErrors.neverSent();
      assertWorkspace(turn, installation.settings);
      return execTurn(turn, installation);
    },
    recover({ saved }) {
      throw saved.task === undefined ? codexErrors.neverSent() : errors.noProof();
    },
    cancel: ({ task }) => endLeftovers(task),
  };
  return backend;
});

export default codexCli;
