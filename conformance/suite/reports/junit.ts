import type { CheckResult, Report } from '../report.js';
import { asXml } from './escapes.js';
import { findingOf } from './text.js';

/** JUnit has no warnings, so a failed SHOULD is a skip that says so, and fails no build. */
function bodyOf(result: CheckResult): string {
  if (result.outcome === 'passed') return '';
  if (result.outcome === 'skipped') return `<skipped message="${asXml(result.reason)}"/>`;
  const element = result.level === 'MUST' ? 'failure' : 'skipped';
  const message = `${result.level} failed (${result.section}): expected ${result.expected}`;
  return `<${element} message="${asXml(message)}">${asXml(findingOf(result))}</${element}>`;
}

function caseOf(result: CheckResult): string {
  const { agent, binding, id, title, milliseconds } = result;
  const names = `classname="${asXml(`${agent}, ${binding}`)}" name="${asXml(`${id}: ${title}`)}"`;
  return `    <testcase ${names} time="${milliseconds / 1000}">${bodyOf(result)}</testcase>`;
}

export function junitReport({ results, counts }: Report): string {
  const totals = `tests="${results.length}" failures="${counts.failed}" skipped="${counts.skipped + counts.warned}"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<testsuites>',
    `  <testsuite name="a2a-router conform" ${totals}>`,
    ...results.map(caseOf),
    '  </testsuite>',
    '</testsuites>',
    '',
  ].join('\n');
}
