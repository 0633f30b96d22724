/**
 * The key by which the router knows this browser. No script can read its private half. It is kept in IndexedDB, which
 * all tabs of this port share, and, unlike cookies, no other port.
 */
export interface BrowserKey {
  privateKey: CryptoKey;
  /** SPKI in base64url. */
  publicKey: string;
}

const STORE = 'keys';
const NAME = 'session';

function base64url(bytes: ArrayBuffer): string {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(bytes)));
  return base64.replaceAll('+', '-').replaceAll('/', '_').replaceAll('=', '');
}

export async function hashOf(text: string): Promise<string> {
  return base64url(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(text)));
}

export async function newKey(): Promise<BrowserKey> {
  const pair = await crypto.subtle.generateKey({ name: 'ECDSA', namedCurve: 'P-256' }, false, ['sign']);
  const publicKey = base64url(await crypto.subtle.exportKey('spki', pair.publicKey));
  return { privateKey: pair.privateKey, publicKey };
}

export async function sign({ privateKey }: BrowserKey, text: string): Promise<string> {
  const algorithm = { name: 'ECDSA', hash: 'SHA-256' };
  return base64url(await crypto.subtle.sign(algorithm, privateKey, new TextEncoder().encode(text)));
}

function inStore(mode: IDBTransactionMode, use: (store: IDBObjectStore) => IDBRequest): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open('a2a-router-console');
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    opening.onerror = reject;
    opening.onsuccess = () => {
      const transaction = opening.result.transaction(STORE, mode);
      const request = use(transaction.objectStore(STORE));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = reject;
      opening.result.close();
    };
  });
}

function isKey(value: unknown): value is BrowserKey {
  return typeof value === 'object' && value !== null && 'privateKey' in value && 'publicKey' in value;
}

/** In a browser that stores nothing, the key lasts as long as the page. */
let unstored: BrowserKey | undefined;

export async function keepKey(key: BrowserKey): Promise<void> {
  await inStore('readwrite', (store) => store.put(key, NAME)).catch(() => (unstored = key));
}

export async function keptKey(): Promise<BrowserKey | undefined> {
  const stored = await inStore('readonly', (store) => store.get(NAME)).catch(() => undefined);
  return unstored ?? (isKey(stored) ? stored : undefined);
}
