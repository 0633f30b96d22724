import type { LanguageFn } from 'highlight.js';
import bash from 'highlight.js/lib/languages/bash';
import c from 'highlight.js/lib/languages/c';
import cpp from 'highlight.js/lib/languages/cpp';
import csharp from 'highlight.js/lib/languages/csharp';
import css from 'highlight.js/lib/languages/css';
import diff from 'highlight.js/lib/languages/diff';
import dockerfile from 'highlight.js/lib/languages/dockerfile';
import go from 'highlight.js/lib/languages/go';
import ini from 'highlight.js/lib/languages/ini';
import java from 'highlight.js/lib/languages/java';
import javascript from 'highlight.js/lib/languages/javascript';
import json from 'highlight.js/lib/languages/json';
import kotlin from 'highlight.js/lib/languages/kotlin';
import makefile from 'highlight.js/lib/languages/makefile';
import markdown from 'highlight.js/lib/languages/markdown';
import php from 'highlight.js/lib/languages/php';
import python from 'highlight.js/lib/languages/python';
import ruby from 'highlight.js/lib/languages/ruby';
import rust from 'highlight.js/lib/languages/rust';
import shell from 'highlight.js/lib/languages/shell';
import sql from 'highlight.js/lib/languages/sql';
import swift from 'highlight.js/lib/languages/swift';
import typescript from 'highlight.js/lib/languages/typescript';
import xml from 'highlight.js/lib/languages/xml';
import yaml from 'highlight.js/lib/languages/yaml';
import { createLowlight } from 'lowlight';

/** For the content of a `<script>` or `<style>` the grammar would try several languages, itself among them. */
const xmlWithoutGuessing: LanguageFn = (api) => {
  const grammar = xml(api);
  for (const mode of grammar.contains) {
    if (Array.isArray(mode.starts?.subLanguage)) mode.starts.subLanguage = mode.starts.subLanguage[0];
  }
  return grammar;
};

export const lowlight = createLowlight({
  ...{ bash, c, cpp, csharp, css, diff, dockerfile, go, ini, java, javascript, json, kotlin, makefile },
  ...{ markdown, php, python, ruby, rust, shell, sql, swift, typescript, xml: xmlWithoutGuessing, yaml },
});

/** The language of a name such as `ts`, or of a path such as `src/a.ts` or `Makefile`. Content is never consulted. */
export function languageOf(nameOrPath: string): string | undefined {
  const name = nameOrPath.slice(Math.max(nameOrPath.lastIndexOf('.'), nameOrPath.lastIndexOf('/')) + 1);
  return lowlight.registered(name) ? name.toLowerCase() : undefined;
}
