const ESC = 0x1b;
const BEL = 0x07;
const NEWLINE = 0x0a;

/** Where a byte stands: in plain text, just after ESC, in `ESC [ …`, or in a string such as a window's title. */
type State = 'text' | 'escape' | 'control' | 'string';

function after(state: State, byte: number): State {
  if (byte === ESC) return 'escape';
  if (state === 'string') return byte === BEL ? 'text' : state;
  if (state === 'control') return byte >= 0x40 ? 'text' : state;
  const character = String.fromCharCode(byte);
  if (character === '[') return 'control';
  if (']PX^_'.includes(character)) return 'string';
  return byte >= 0x30 ? 'text' : state;
}

/** Drops a terminal's escape sequences, which would spoil the line that they stand in. JSON never holds a raw ESC. */
export async function* withoutTerminalCodes(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let state: State = 'text';
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at++) {
      if (chunk[at] === NEWLINE) state = 'text';
      if (state === 'text') {
        const end = chunk.indexOf(ESC, at);
        if (end !== at) yield chunk.subarray(at, end < 0 ? undefined : end);
        if (end < 0) break;
        at = end;
      }
      state = after(state, chunk.readUInt8(at));
    }
  }
}
