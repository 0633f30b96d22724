import { X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { ConfigError, messageOf } from '../../../core/index.js';

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

const refusal = (message: string): ConfigError => new ConfigError([{ path: 'caFile', message }]);

/** TLS would pass over a file that holds no certificate, and then fail each call. */
function certificatesIn(file: string): string[] {
  try {
    const found = readFileSync(file, 'utf8').match(CERTIFICATE) ?? [];
    if (found.length === 0) throw new Error('It holds no certificate in PEM.');
    return found.map((pem) => new X509Certificate(pem).toString());
  } catch (error) {
    throw refusal(`${file} cannot be used. ${messageOf(error)}`);
  }
}

/** Trusts the authorities in `file` besides the usual ones, since a peer and its OAuth provider seldom share one. */
export function trusting(file: string): SecureContext {
  // A list of one's own replaces these too.
  const extra = process.env.NODE_EXTRA_CA_CERTS ?? '';
  const extras = existsSync(extra) ? [readFileSync(extra, 'utf8')] : [];
  return createSecureContext({ ca: [...rootCertificates, ...extras, ...certificatesIn(file)] });
}
