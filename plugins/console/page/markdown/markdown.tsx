import type { Token } from 'markdown-it';
import { type ComponentChildren, h } from 'preact';
import { useMemo } from 'preact/hooks';
import { Text } from '../text.js';
import { Address, PlainAddress } from './address.js';
import { CodeBlock } from './code-block.js';
import { parse } from './parser.js';

/** The parser sets no limit to the nesting of emphasis, and drawing it is recursive. */
const DEEPEST_ELEMENT = 24;

const PLAIN_TAGS = new Set(['p', 'blockquote', 'ul', 'ol', 'thead', 'tbody', 'tr', 'em', 'strong', 's']);

const attribute = (token: Token, name: string): string => String(token.attrGet(name) ?? '');

function titleOf(token: Token): ComponentChildren {
  const title = attribute(token, 'title');
  return title && <Text text={` “${title}”`} />;
}

function link(token: Token, label: ComponentChildren): ComponentChildren {
  const address = <Address address={attribute(token, 'href')} />;
  if (token.info === 'auto') return address;
  return [label, ' (', address, titleOf(token), ')'];
}

function element(token: Token, children: ComponentChildren): ComponentChildren {
  const { type, tag, info, hidden } = token;
  switch (type) {
    case 'heading_open':
      // No heading element, so that the page's outline holds only the console's own.
      return <p class={`heading ${tag}`}>{children}</p>;
    case 'list_item_open':
      return (
        <li value={info ? Number(info) : undefined} class={info.length > 2 ? 'wide' : undefined}>
          {children}
        </li>
      );
    case 'table_open':
      return (
        <div class="scrolls" role="group" aria-label="Table" tabIndex={0}>
          <table>{children}</table>
        </div>
      );
    case 'th_open':
    case 'td_open':
      return h(tag, { class: attribute(token, 'style').replace('text-align:', 'align-') }, children);
    case 'link_open':
      return link(token, children);
    default:
      return PLAIN_TAGS.has(tag) && !hidden ? h(tag, null, children) : children;
  }
}

function leaf(token: Token): ComponentChildren {
  const { type, content, info, children } = token;
  switch (type) {
    case 'inline':
      return nodesOf(children ?? []);
    case 'softbreak':
    case 'hardbreak':
      return '\n';
    case 'hr':
      return <hr />;
    case 'fence':
    case 'code_block':
      return <CodeBlock code={content} info={info.trim()} />;
    case 'code_inline':
      return (
        <code>
          <Text text={content} exact />
        </code>
      );
    case 'image':
      return (
        <span class="image">
          Image, not loaded: <Text text={content} /> (<PlainAddress address={attribute(token, 'src')} />
          {titleOf(token)})
        </span>
      );
    default:
      return <Text text={content} />;
  }
}

function nodesOf(tokens: Token[]): ComponentChildren {
  const open: { token: Token; siblings: ComponentChildren[] }[] = [];
  let nodes: ComponentChildren[] = [];
  for (const token of tokens) {
    if (token.nesting === 1) {
      open.push({ token, siblings: nodes });
      if (open.length <= DEEPEST_ELEMENT) nodes = [];
    } else if (token.nesting === 0) {
      if (token.type !== 'text' || token.content) nodes.push(leaf(token));
    } else {
      const opening = open.pop();
      if (!opening) continue;
      if (opening.siblings !== nodes) opening.siblings.push(element(opening.token, nodes));
      else if (opening.token.type === 'link_open') nodes.push(link(opening.token, null));
      nodes = opening.siblings;
    }
  }
  return nodes;
}

export function Markdown({ text }: { text: string }) {
  return useMemo(() => <>{nodesOf(parse(text))}</>, [text]);
}
