import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** These start routers or Codex as processes. */
const SLOW = /\/(cli|config-schema|adapters\/codex|conformance\/(crash|matrix))\b/;

/** A fresh clone has no times to sort by, and a slow file that begins last runs alone. */
class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isSlow = ({ moduleId }: TestSpecification): number =>
      Number(SLOW.test(moduleId.slice(this.ctx.config.root.length)));
    return (await super.sort(files)).sort((a, b) => isSlow(b) - isSlow(a));
  }
}

export default defineConfig(({ mode }) => ({
  test: {
    // A test that needs the network or a program besides Codex is named `<mode>.opt-in.ts`, and has its own npm script.
    include: [mode === 'test' ? '**/*.test.ts' : `**/*${mode}.opt-in.ts`],
    exclude: ['**/node_modules', 'dist', 'docs'],
    setupFiles: ['core/own-registry.fixture.ts', 'adapters/kits/agent/sandbox/bubblewrap.fixture.ts'],
    // Tests start real processes. These limits only end a test that hangs; none of them measures speed.
    testTimeout: ['console', 'acp'].includes(mode) ? 180_000 : 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
    // Most tests wait for other processes, so more of them than there are cores can run at once.
    maxWorkers: 4,
    sequence: { sequencer: SlowFirst },
    silent: 'passed-only',
    unstubEnvs: true,
  },
}));
