/** One direction of a binary patch: the whole file, or how to make it from the other side. */
interface BinaryHunk {
  isDelta: boolean;
  /** Of the data once inflated, which for a delta is not the file's. */
  size: number;
  /** Deflated, and in base 85. */
  lines: string[];
}

/** It has neither hunk if the patch only says that the files differ. */
export interface Binary {
  forward?: BinaryHunk;
  reverse?: BinaryHunk;
}

/** In bytes. One that the patch does not tell is missing. */
export interface Sizes {
  before?: number;
  after?: number;
}

const DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~';
const DATA_LINE = /^[A-Za-z](?:[\w!#$%&()*+;<=>?@^`{|}~-]{5}){1,13}$/;
/** Two numbers of up to 64 bits, at 7 bits to the byte. */
const DELTA_HEADER_BYTES = 20;

/** `undefined` if the lines hold anything else. `sides` is such as `a/logo.png and b/logo.png`. */
export function binaryOf(lines: string[], sides: string): Binary | undefined {
  if (lines[0] !== 'GIT binary patch')
    return lines.length === 1 && lines[0] === `Binary files ${sides} differ` ? {} : undefined;
  const hunks: BinaryHunk[] = [];
  for (let at = 1; at < lines.length;) {
    const [, method, size] = /^(literal|delta) (\d{1,15})$/.exec(lines[at] ?? '') ?? [];
    const end = lines.indexOf('', at);
    const data = lines.slice(at + 1, end);
    if (!method || end < at + 2 || !data.every((line) => DATA_LINE.test(line))) return undefined;
    hunks.push({ isDelta: method === 'delta', size: Number(size), lines: data });
    at = end + 1;
  }
  const [forward, reverse, ...more] = hunks;
  return forward && more.length === 0 ? { forward, reverse } : undefined;
}

/** A line's first letter counts its bytes, from A for 1 to z for 52. */
function bytesOf(line: string): Uint8Array<ArrayBuffer> {
  const groups = line.slice(1).match(/.{5}/g) ?? [];
  const words = new DataView(new ArrayBuffer(groups.length * 4));
  for (const [at, group] of groups.entries())
    words.setUint32(
      at * 4,
      Array.from(group).reduce((word, digit) => word * 85 + DIGITS.indexOf(digit), 0),
    );
  return new Uint8Array(words.buffer).slice(0, DIGITS.indexOf(line.charAt(0)) - DIGITS.indexOf('A') + 1);
}

/** It is fed a line at a time, so that little more than is wanted is ever inflated. */
async function startOf({ lines }: BinaryHunk): Promise<number[]> {
  const unread = lines.values();
  const inflater = new DecompressionStream('deflate');
  const reader = new ReadableStream({
    pull(controller) {
      const line = unread.next().value;
      if (line === undefined) controller.close();
      else controller.enqueue(bytesOf(line));
    },
  })
    .pipeThrough<Uint8Array>(inflater)
    .getReader();
  const bytes: number[] = [];
  while (bytes.length < DELTA_HEADER_BYTES) {
    const { value } = await reader.read();
    if (!value) break;
    bytes.push(...value.subarray(0, DELTA_HEADER_BYTES));
  }
  await reader.cancel();
  return bytes;
}

/** A delta begins with the sizes of its source and its result, each with the lowest 7 bits first. */
async function sizesOfHunk(hunk: BinaryHunk | undefined): Promise<Sizes> {
  if (!hunk?.isDelta) return { after: hunk?.size };
  const sizes: number[] = [];
  let [size, weight] = [0, 1];
  for (const byte of await startOf(hunk).catch(() => [])) {
    size += (byte & 0x7f) * weight;
    weight *= 0x80;
    if (byte >= 0x80) continue;
    sizes.push(size);
    [size, weight] = [0, 1];
  }
  return { before: sizes[0], after: sizes[1] };
}

export async function sizesOf({ forward, reverse }: Binary): Promise<Sizes> {
  const { before, after } = await sizesOfHunk(forward);
  return { before: before ?? (await sizesOfHunk(reverse)).after, after };
}
