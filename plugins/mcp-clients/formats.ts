import { isDeepStrictEqual } from 'node:util';
import * as tomlPatch from '@decimalturn/toml-patch';
import * as jsonc from 'jsonc-parser';
import * as toml from 'smol-toml';
import { isRecord, messageOf } from '../../core/index.js';

export type Fields = Record<string, unknown>;

/** One server's entry in a client's config, as it is and as it should be. */
export interface Edit {
  table: string;
  name: string;
  before: Fields | undefined;
  after: Fields;
}

/** A language of config files. Texts have no byte order mark. */
export interface Format {
  name: string;
  /** Throws an error that says where the text is wrong. */
  parse(text: string): unknown;
  stringify(value: Fields): string;
  /** The text with the edit made, and its comments and layout kept. */
  apply(text: string, edit: Edit): string;
}

const lineEndOf = (text: string): string => (text.includes('\r\n') ? '\r\n' : '\n');

export const TOML: Format = {
  name: 'TOML',
  parse(text) {
    try {
      return toml.parse(text, { integersAsBigInt: 'asNeeded' });
    } catch (error) {
      const [reason = ''] = messageOf(error).split('\n');
      throw new Error(error instanceof toml.TomlError ? `line ${error.line}: ${reason}` : reason, {
        cause: error,
      });
    }
  },
  stringify: (value) => `${toml.stringify(value).trimEnd()}\n`,
  apply(text, { table, name, before, after }) {
    if (!before) {
      const lines = `${text ? '\n\n' : ''}${this.stringify({ [table]: { [name]: after } })}`;
      return text + lines.replaceAll('\n', lineEndOf(text));
    }
    const whole: unknown = tomlPatch.parse(text);
    if (isRecord(whole) && isRecord(whole[table])) whole[table][name] = after;
    return tomlPatch.patch(text, whole);
  },
};

/** The innermost values that differ, so that the comments around them stay. */
function differences(before: unknown, after: unknown, path: jsonc.JSONPath): [jsonc.JSONPath, unknown][] {
  if (isRecord(before) && isRecord(after))
    return Object.keys(after).flatMap((key) => differences(before[key], after[key], [...path, key]));
  if (Array.isArray(before) && Array.isArray(after) && before.length <= after.length)
    return after.flatMap((item, at) => differences(before[at], item, [...path, at]));
  return isDeepStrictEqual(before, after) ? [] : [[path, after]];
}

function layoutOf(text: string): jsonc.FormattingOptions {
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  return { eol: lineEndOf(text), insertSpaces: !indent.includes('\t'), tabSize: indent.length };
}

/** JSON, with what one client allows beyond it. A file that the client cannot read registers nothing. */
export function json(dialect: jsonc.ParseOptions): Format {
  return {
    name: 'JSON',
    parse(text) {
      const errors: jsonc.ParseError[] = [];
      const value: unknown = jsonc.parse(text, errors, { ...dialect, allowEmptyContent: true });
      const [first] = errors;
      if (!first) return value === undefined ? {} : value;
      const line = text.slice(0, first.offset).split('\n').length;
      throw new Error(`line ${line}: ${jsonc.printParseErrorCode(first.error)}`);
    },
    stringify: (value) => `${JSON.stringify(value, null, 2)}\n`,
    apply(text, { table, name, before, after }) {
      const eol = lineEndOf(text);
      const start = jsonc.parseTree(text) ? text : `${text}${/[^\n]$/.test(text) ? eol : ''}{}${eol}`;
      // A key that is added last would come between its neighbour and that one's comment.
      const options = { formattingOptions: layoutOf(text), getInsertionIndex: () => 0 };
      return differences(before, after, [table, name]).reduce(
        (edited, [path, value]) => jsonc.applyEdits(edited, jsonc.modify(edited, path, value, options)),
        start,
      );
    },
  };
}
