import { failedFinding, type Finding, type Host, messageOf, RouterError } from '../../../core/index.js';
import { codexErrors } from '../errors.js';
import { type Options, type Settings, settingsOf } from '../options.js';
import { Client } from './client.js';
import { quotaFinding } from './limits.js';
import { profileOf } from './profile.js';

/** The operator may read Codex's own words, which a caller may not. */
function quotingCodex(error: unknown): unknown {
  const hasWords = error instanceof RouterError && error.code === 'CODEX_DID_NOT_START';
  return hasWords
    ? new RouterError(error.code, `Codex did not start: ${messageOf(error.cause)}`, {
        outcome: 'not-started',
      })
    : error;
}

export function rethrowQuotingCodex(error: unknown): never {
  throw quotingCodex(error);
}

async function findingsOf(client: Client, settings: Settings, host: Host): Promise<Finding[]> {
  const { sandbox, model } = await profileOf(client.connection, host, settings);
  const isLoggedIn = await client.isLoggedIn();
  // Codex refuses this for an API key or another provider.
  const quota = await client.connection.request('account/rateLimits/read', {}).catch(() => undefined);
  return [
    { id: 'codex_sandbox', ok: true, message: `The sandbox is ${sandbox}, and the model ${model}.` },
    isLoggedIn
      ? { id: 'codex_account', ok: true, message: 'Codex has an account, or its provider needs none.' }
      : {
          id: 'codex_account',
          ok: false,
          code: codexErrors.notLoggedIn().code,
          message: 'Codex has no account. Run `codex login`.',
        },
    ...(isLoggedIn ? [quotaFinding(quota)] : []),
  ];
}

/** Asks a Codex of its own, in a thread that is not saved and has no turn. */
export async function checkCodex(options: Options, host: Host): Promise<Finding[]> {
  let settings: Settings;
  let client: Client;
  try {
    settings = settingsOf(options, host);
  } catch (error) {
    return [failedFinding('workspace_exists', error)];
  }
  const found = [{ id: 'workspace_exists', ok: true, message: `The workspace is ${settings.workspace}.` }];
  try {
    client = await Client.probe(settings, host);
  } catch (error) {
    const finding = failedFinding('codex_executable_found', quotingCodex(error));
    return [...found, { ...finding, message: `\`${settings.bin}\`: ${finding.message}` }];
  }
  found.push({ id: 'codex_executable_found', ok: true, message: `\`${settings.bin}\` starts.` });
  try {
    return [...found, ...(await findingsOf(client, settings, host))];
  } catch (error) {
    return [...found, failedFinding('codex_sandbox', error)];
  } finally {
    await client.process.stop();
  }
}
