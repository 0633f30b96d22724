import { isRecord } from '../../../core/index.js';
import type { Sandbox } from '../../kits/agent/index.js';
import { codexErrors } from '../errors.js';

/**
 * Codex's sandboxes for Windows that can deny a read. The `unelevated` one refuses every command under the router's
 * rules, and with none set nothing enforces them.
 */
const CAN_DENY = ['elevated', 'mxc'];

/** On Windows, the sandbox that this config of Codex's names. Throws unless it can keep the router's rules. */
export function windowsSandboxIn({ windows }: Record<string, unknown>, sandbox: Sandbox): string | undefined {
  if (process.platform !== 'win32' || sandbox === 'danger-full-access') return undefined;
  const named = CAN_DENY.find((name) => isRecord(windows) && windows.sandbox === name);
  if (named === undefined) throw codexErrors.noWindowsSandbox();
  return named;
}
