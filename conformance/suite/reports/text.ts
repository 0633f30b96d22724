import type { CheckResult, Report } from '../report.js';
import { withoutControls } from './escapes.js';

const indented = (text: string, by: string): string => text.replace(/^/gm, by);

/** What was expected, with each request and its reply. */
export function findingOf(result: CheckResult & { outcome: 'failed' }): string {
  const exchanges = result.exchanges.map(
    ({ request, reply }) => `Request:\n${indented(request, '  ')}\nReply:\n${indented(reply, '  ')}`,
  );
  return [`Expected ${result.expected}.`, ...exchanges].join('\n');
}

function lineOf(result: CheckResult): string {
  if (result.outcome === 'passed') return `pass  ${result.id}`;
  if (result.outcome === 'skipped') return `skip  ${result.id}: ${result.reason}`;
  const { id, level, section, title } = result;
  const head = `${level === 'MUST' ? 'FAIL' : 'warn'}  ${id} (${level}, ${section}): ${title}`;
  return `${head}\n${indented(findingOf(result), '      ')}`;
}

/** For people. Control characters in the server's words are escaped. */
export function textReport({ results, counts }: Report, { verbose = false } = {}): string {
  const groups = new Map<string, CheckResult[]>();
  for (const result of results) {
    const name = `${result.agent}, ${result.binding}`;
    groups.set(name, [...(groups.get(name) ?? []), result]);
  }
  const sections = [...groups].map(([name, group]) => {
    const passed = group.filter(({ outcome }) => outcome === 'passed').length;
    const shown = group.filter(({ outcome }) => verbose || outcome !== 'passed');
    return [
      `${name}: ${passed} of ${group.length} passed`,
      ...shown.map((result) => indented(lineOf(result), '  ')),
    ].join('\n');
  });
  const { passed, failed, warned, skipped } = counts;
  const total = `${passed} passed, ${failed} MUST failed, ${warned} SHOULD failed, ${skipped} skipped`;
  return withoutControls([...sections, total].join('\n\n'));
}
