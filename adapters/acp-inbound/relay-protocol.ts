/** What the entry and `a2a-router acp` say to each other besides ACP. An editor sees none of it. */
import { type Static, Type } from '../../core/index.js';

/** The relay loads no adapter, so it spells these out again, and their type keeps the two alike. */
export const RELAY_WORDS = {
  /** The key of the greeting in the `_meta` of `initialize`. */
  greeting: 'a2a-router',
  /** A notification with a `sessionId` and its `memory`. */
  remember: '_a2a-router/remember',
  /** Not JSON-RPC's "internal error", after which clients may send a prompt again. */
  errorCode: -32010,
} as const;
export type RelayWords = typeof RELAY_WORDS;

/** What the relay keeps of a session for the next router. */
const Memory = Type.Object({
  cwd: Type.Optional(Type.String()),
  /** The end or the question that the editor was last shown, unless it has sent a prompt since. */
  shown: Type.Optional(Type.Object({ taskId: Type.String(), resultId: Type.Unknown() })),
});
export type Memory = Static<typeof Memory>;

export const Greeting = Type.Object({ agent: Type.String(), sessions: Type.Record(Type.String(), Memory) });
export type Greeting = Static<typeof Greeting>;
