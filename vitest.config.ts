import { defineConfig } from 'vitest/config';

export default defineConfig(({ mode }) => ({
  test: {
    // A test that needs the network or a program besides Codex is named `<mode>.opt-in.ts`, and has its own npm script.
    include: [mode === 'test' ? '**/*.test.ts' : `**/*${mode}.opt-in.ts`],
    exclude: ['node_modules', 'dist', 'docs'],
    setupFiles: ['core/own-registry.fixture.ts'],
    // Tests start real processes. These limits only end a test that hangs; none of them measures speed.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
    // Most tests wait for other processes, so more of them than there are cores can run at once.
    maxWorkers: 3,
    unstubEnvs: true,
  },
}));
