import { type Challenge, type Grant, PROOF_HEADER, proofText, type Refusal } from '../../api/index.js';
import { hashOf, keepKey, keptKey, newKey, sign } from './browser-key.js';

/** A suspended router keeps its port open, and the page must not go on calling it live. */
export const PATIENCE_MS = 15_000;

export const UNREACHABLE = 'UNREACHABLE';
export const UNAUTHENTICATED = 'UNAUTHENTICATED';

export class Refused extends Error implements Refusal {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function refusalOf(error: unknown): Refusal {
  return error instanceof Refused ? error : { code: UNREACHABLE, message: 'The router did not answer.' };
}

/** Whether the router is down or the session has ended, which the page's frame tells once for all views. */
export const isAway = (error: Refusal | undefined): boolean =>
  error?.code === UNREACHABLE || error?.code === UNAUTHENTICATED;

type Query = Record<string, string | undefined>;

/** `path`, with those of the values that are set. */
export function withQuery(path: string, query: Query): string {
  const set = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return set.length > 0 ? `${path}?${new URLSearchParams(set).toString()}` : path;
}

export const taskPath = (id: string, rest: string): string => `tasks/${encodeURIComponent(id)}/${rest}`;

interface Call {
  body?: object;
  token?: string;
  signal?: AbortSignal;
}

function call(path: string, { body, token, signal }: Call): Promise<Response> {
  return fetch(`api/${path}`, {
    signal,
    redirect: 'error',
    headers: {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
    },
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
  });
}

/** For a response without proof. Any program may have the port while the router is down, so its words are not shown. */
function errorOf({ status }: Response): Error {
  return status === 401
    ? new Refused(UNAUTHENTICATED, 'This session has ended.')
    : new Error('What answers is not known to be the router.');
}

async function signInCall<T>(path: string, body?: object): Promise<T> {
  const response = await call(path, { body, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw errorOf(response);
  return response.json() as Promise<T>;
}

interface Connection {
  token: string;
  /** What the router, and nothing else, puts on its responses. */
  proof: string;
}

/** Gets a token with this browser's key, and makes sure that it is from the router. */
async function connect(): Promise<Connection> {
  const key = await keptKey();
  if (!key) throw new Refused(UNAUTHENTICATED, 'This browser has no session.');
  const { challenge } = await signInCall<Challenge>('session/challenge');
  const signed = { id: await hashOf(key.publicKey), signature: await sign(key, challenge) };
  const { token } = await signInCall<Grant>('session/token', signed);
  const proof = await hashOf(proofText(key.publicKey, token));
  const response = await call('session', { token, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.headers.get(PROOF_HEADER) !== proof) throw errorOf(response);
  return { token, proof };
}

let connection: Promise<Connection> | undefined;

/** A response of the router's. After a failure, nothing more is sent until the router has proved itself again. */
async function exchange(path: string, { body, signal }: Call): Promise<Response> {
  const used = (connection ??= connect());
  try {
    const { token, proof } = await used;
    const response = await call(path, { body, token, signal });
    if (response.headers.get(PROOF_HEADER) !== proof) throw errorOf(response);
    return response;
  } catch (error) {
    if (connection === used && error !== signal?.reason) connection = undefined;
    throw error;
  }
}

async function request(path: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const hadToken = connection !== undefined;
  const response = await exchange(path, { body, signal }).catch((error: unknown) => {
    // A router that has restarted does not know the token, and has done nothing.
    if (hadToken && refusalOf(error).code === UNAUTHENTICATED) return exchange(path, { body, signal });
    throw error;
  });
  if (response.ok) return response;
  const { code, message } = (await response.json()) as Refusal;
  throw new Refused(code, message);
}

export async function get<T>(path: string, signal?: AbortSignal): Promise<T> {
  return (await request(path, undefined, signal)).json() as Promise<T>;
}

export async function post<T>(path: string, body: object = {}): Promise<T> {
  return (await request(path, body)).json() as Promise<T>;
}

/** Yields the lines of JSON that have arrived together, so that a burst is drawn once. */
export async function* batchesOf<T>(path: string, signal: AbortSignal): AsyncGenerator<T[]> {
  const { body } = await request(path, undefined, signal);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let read = await reader?.read(); read?.done === false; read = await reader?.read()) {
    const lines = read.value.split('\n');
    lines[0] = rest + (lines[0] ?? '');
    rest = lines.pop() ?? '';
    if (lines.length > 0) yield lines.map((line) => JSON.parse(line) as T);
  }
}

export const hasSession = async (): Promise<boolean> => (await keptKey()) !== undefined;

export async function signIn(ticket: string): Promise<void> {
  const key = await newKey();
  await signInCall('session', { ticket, publicKey: key.publicKey });
  await keepKey(key);
}
