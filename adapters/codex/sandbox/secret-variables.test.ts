import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { BACKENDS, confined, probingCodex } from './reach.fixture.js';

const VARIABLES = {
  OPENAI_API_KEY: 'made-up-openai',
  AWS_SECRET_ACCESS_KEY: 'made-up-aws',
  GH_TOKEN: 'made-up-gh',
  GIT_CONFIG_COUNT: '1',
  GIT_CONFIG_KEY_0: 'user.name',
  GIT_CONFIG_VALUE_0: 'Some Owner',
};
const LOOK =
  "cat /proc/*/environ | tr '\\0' '\\n' | grep -o 'made-up-[a-z]*' | sort -u; git config user.name";

describe.each(Object.keys(BACKENDS))('%s', (name) => {
  test('gives commands no variable that is named like a secret, and git still has its settings', async () => {
    const rig = await probingCodex();
    const { run } = await confined(rig, name, { env: { ...rig.env, ...VARIABLES } });
    const output = await run(LOOK);
    expect([output.match(/made-up-\w+/g), output]).toEqual([null, expect.stringContaining('Some Owner')]);
  });

  test("passes them on if the user's Codex is set to", async () => {
    const rig = await probingCodex();
    appendFileSync(
      join(rig.home, 'config.toml'),
      '\n[shell_environment_policy]\nignore_default_excludes = true\n',
    );
    const { run } = await confined(rig, name, { env: { ...rig.env, ...VARIABLES } });
    expect(await run(LOOK)).toContain('made-up-gh');
  });
});
