/** Controls, and the characters that reorder text. Joiners are spared, since scripts and emoji need them. */
const ACTIVE = /((?:(?![\n\t])[\p{Cc}\p{Bidi_Control}\u{e0000}-\u{e007f}])+)/u;
/** Also all that is invisible, or passes for a space or a line break, and the halves of surrogate pairs. */
const ACTIVE_OR_HIDDEN = /((?:(?![\n\t ])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}])+)/gu;

/** U+DC80 to U+DCFF stand for the bytes of a patch that are not UTF-8. */
function nameOf(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  const digits = code.toString(16).toUpperCase().padStart(4, '0');
  return code >= 0xdc80 && code <= 0xdcff ? `\\x${digits.slice(2)}` : `U+${digits}`;
}

/** Shows characters by their names. */
export const Unseen = ({ text }: { text: string }) => (
  <mark class="unseen">{Array.from(text, nameOf).join(' ')}</mark>
);

/** With a stand-in for each run of the characters that an `exact` text names. It needs no elements. */
export const withStandIns = (text: string): string => text.replace(ACTIVE_OR_HIDDEN, '\ufffd');

/** Text of a task. `exact` is for commands and diffs, where every character counts. */
export function Text({ text, exact = false }: { text: string; exact?: boolean }) {
  const pieces = exact ? text.split(ACTIVE_OR_HIDDEN) : text.replaceAll('\r\n', '\n').split(ACTIVE);
  return <>{pieces.map((piece, at) => (at % 2 === 0 ? piece : <Unseen text={piece} />))}</>;
}

export function Code({ text }: { text: string }) {
  return (
    <pre class="code">
      <Text text={text} exact />
    </pre>
  );
}

/** Those without a value are left out. */
export function Facts({ facts }: { facts: Record<string, string | undefined> }) {
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value !== undefined && (
            <div key={name}>
              <dt>
                <Text text={name} exact />
              </dt>
              <dd>
                <Text text={value} exact />
              </dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Problem({ error }: { error: { message: string } | undefined }) {
  if (!error) return null;
  return (
    <p class="problem" role="alert">
      <Text text={error.message} />
    </p>
  );
}
