import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { launch } from '../../cli/cli.fixture.js';
import { processesOf } from './deployments/processes.js';

const MAIN = fileURLToPath(new URL('../../dist/conformance/crash/main.js', import.meta.url));

async function crash(...args) {
  const { status, stdout, stderr } = await launch(process.execPath, [MAIN, '--json', ...args], {}).exited;
  expect(stdout, stderr).not.toBe('');
  return { status, ...JSON.parse(stdout) };
}

describe.runIf(process.platform === 'linux')('the crash run, which needs Linux', { timeout: 240_000 }, () => {
  test('finds every promise kept while the router, Codex and the peer are killed at work', async () => {
    const { status, violations, counts, folder } = await crash('--kills', '6', '--jobs', '2', '--seed', '1');
    expect(violations, `See ${folder}`).toEqual([]);
    expect(counts.kills).toEqual({ router: 2, codex: 2, peer: 2 });
    expect(Math.min(...Object.values(counts.open))).toBeGreaterThan(0);
    expect(status).toBe(0);
  });

  // A run ends at its first violation. The further kills are for when the first ones miss the fault's moment.
  test.each([
    ['run-again', 'ran-twice'],
    ['forget-tasks', 'lost'],
    ['rewrite-results', 'taken-back'],
  ])('catches the planted fault %s as %s, and leaves no process', async (fault, check) => {
    const { status, violations, folder } = await crash('--kills', '20', '--seed', '1', '--fault', fault);
    onTestFinished(() => folder && rmSync(folder, { recursive: true, force: true }));
    expect(violations).toContainEqual(
      expect.objectContaining({ check, evidence: expect.objectContaining({ taskId: expect.any(String) }) }),
    );
    expect(status).toBe(1);
    await expect.poll(() => processesOf(`${folder}/codex-home`)).toEqual([]);
  });
});
