import { Copy } from '../copy.js';
import { Highlighted } from '../highlight.js';
import { Text } from '../text.js';

interface Props {
  code: string;
  /** What follows the opening of the fence. Its first word is the language. */
  info: string;
  /** All of the code, if other parts of the answer have more of it. */
  whole?: () => string;
}

const withoutLastBreak = (code: string): string => code.replace(/\n$/, '');

export function CodeBlock({ code, info, whole }: Props) {
  return (
    <div class="fence">
      <div class="fence-bar">
        <span class="fence-info">
          <Text text={info} exact />
        </span>
        {/* A shell would run a pasted command at once if it ended with a line break. */}
        <Copy
          label={whole ? 'Copy code of all parts' : 'Copy code'}
          text={() => withoutLastBreak(whole?.() ?? code)}
        />
      </div>
      <pre class="code">
        <Highlighted code={withoutLastBreak(code)} language={info.split(/[\s:,{]/, 1)[0] ?? ''} />
      </pre>
    </div>
  );
}
