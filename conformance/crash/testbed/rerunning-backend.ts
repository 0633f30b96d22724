import { codexAppServer } from '../../../adapters/codex/app-server/index.js';
import type { Backend } from '../../../core/index.js';

/** A planted fault: Codex, but a turn that a restart has cut short is simply run again. */
export default function rerunningBackend(options: Parameters<typeof codexAppServer>[0]): Backend {
  const codex = codexAppServer(options);
  return {
    name: 'rerunning-codex',
    start: (host) => codex.start?.(host),
    stop: () => codex.stop?.(),
    run: (turn) => codex.run(turn),
    recover: (turn) => codex.run(turn),
    cancel: (saved, turn) => codex.cancel?.(saved, turn),
  };
}
