import type { Refusal } from '../../api/index.js';

/** Cookies are shared among the ports of a host, and `sessionStorage` is not. */
const TOKEN_KEY = 'a2a-router-console';

export const UNREACHABLE = 'UNREACHABLE';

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

type Query = Record<string, string | undefined>;

/** `path`, with those of the values that are set. */
export function withQuery(path: string, query: Query): string {
  const set = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return set.length > 0 ? `${path}?${new URLSearchParams(set).toString()}` : path;
}

export const taskPath = (id: string, rest: string): string => `tasks/${encodeURIComponent(id)}/${rest}`;

async function request(path: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const authorization = `Bearer ${sessionStorage.getItem(TOKEN_KEY) ?? ''}`;
  const response = await fetch(`api/${path}`, {
    signal,
    headers: { authorization, ...(body && { 'content-type': 'application/json' }) },
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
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

export const hasSession = (): boolean => sessionStorage.getItem(TOKEN_KEY) !== null;

export async function signIn(ticket: string): Promise<void> {
  sessionStorage.setItem(TOKEN_KEY, (await post<{ token: string }>('session', { ticket })).token);
}
