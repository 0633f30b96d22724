import { failedFinding, type Finding, type Host } from '../../core/index.js';
import { audiencesOf, type Options } from './options.js';
import { fetchPublished } from './provider.js';

async function checkKeys(options: Options): Promise<Finding> {
  const id = 'jwt_keys';
  try {
    const { issuer, jwks } = await fetchPublished(options);
    const count = jwks.keys.filter(({ use = 'sig', kty }) => use === 'sig' && kty !== 'oct').length;
    return count > 0
      ? { id, ok: true, message: `${issuer} has ${count} signing ${count === 1 ? 'key' : 'keys'}.` }
      : { id, ok: false, message: `${issuer} has no public signing key. Have it sign with RS256 or ES256.` };
  } catch (error) {
    return failedFinding(id, error);
  }
}

/** It is no error, since a provider may give every token of a client the same audience. */
function checkAudience(options: Options, host: Host): Finding[] {
  return (host.services.get('http')?.listeners ?? [])
    .flatMap(({ resource }) => resource ?? [])
    .filter((resource) => !audiencesOf(options).includes(resource))
    .map((resource) => ({
      id: 'jwt_audience',
      ok: true,
      warning: true,
      message: `MCP clients ask for tokens for ${resource}. If the provider makes that their audience, add it to \`audience\`.`,
    }));
}

/** For `doctor`. */
export async function findingsOf(options: Options, host: Host): Promise<Finding[]> {
  return [await checkKeys(options), ...checkAudience(options, host)];
}
