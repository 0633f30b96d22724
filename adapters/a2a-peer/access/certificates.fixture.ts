/** Makes X.509 certificates, which Node can only read, so that the tests need no `openssl`. */
import { generateKeyPairSync, randomUUID, sign, X509Certificate } from 'node:crypto';

const hex = (text) => Buffer.from(text, 'hex');

/** A value in DER: its tag, its length and its content. */
function der(tag, ...items) {
  const content = Buffer.concat(items.map((item) => Buffer.from(item)));
  const { length } = content;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([tag, ...size]), content]);
}

const sequence = (...items) => der(0x30, ...items);
const oid = (bytes) => der(0x06, hex(bytes));
const commonName = (name) => sequence(der(0x31, sequence(oid('550403'), der(0x0c, name))));

const VERSION_3 = der(0xa0, der(0x02, [2]));
const SERIAL_NUMBER = der(0x02, [1]);
const ECDSA_WITH_SHA256 = sequence(oid('2a8648ce3d040302'));
const ALWAYS_VALID = sequence(der(0x17, '000101000000Z'), der(0x18, '99991231235959Z'));

export const IS_AUTHORITY = sequence(oid('551d13'), der(0x04, sequence(der(0x01, [255]))));

export const forHostAndLoopback = (host) =>
  sequence(oid('551d11'), der(0x04, sequence(der(0x82, host), der(0x87, [127, 0, 0, 1]))));

/** A new `key` and its `cert`, in PEM. Without an issuer it is self-signed. */
export function certificate(extension, issuer) {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const own = { name: randomUUID(), key: privateKey.export({ type: 'pkcs8', format: 'pem' }) };
  const signer = issuer ?? own;
  const body = sequence(
    VERSION_3,
    SERIAL_NUMBER,
    ECDSA_WITH_SHA256,
    commonName(signer.name),
    ALWAYS_VALID,
    commonName(own.name),
    publicKey.export({ type: 'spki', format: 'der' }),
    der(0xa3, sequence(extension)),
  );
  const signed = sequence(body, ECDSA_WITH_SHA256, der(0x03, [0], sign('sha256', body, signer.key)));
  return { ...own, cert: new X509Certificate(signed).toString() };
}
