import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { installCommand, resolvePath } from '../../kits/agent/index.js';

const SKILLS = ['codex-a2a-setup', 'codex-a2a'];
const SOURCE = join(
  createRequire(import.meta.url).resolve('a2a-router/package.json'),
  '../adapters/codex/commands/skills',
);

export const installSkills = installCommand({
  name: 'install-skills',
  description: 'install the set-up skill and the usage skill for Codex',
  options: { '--dest <folder>': 'the skills folder (default: $CODEX_HOME/skills, or ~/.agents/skills)' },
  targets({ options: { dest }, launch: { command } }) {
    const given = process.env.CODEX_HOME?.trim() ?? '';
    const home = given === '' ? join(homedir(), '.agents') : given;
    const folder = resolvePath(process.cwd(), typeof dest === 'string' ? dest : join(home, 'skills'));
    const extraFiles = { [join('references', 'runtime.json')]: `${JSON.stringify({ command }, null, 2)}\n` };
    return SKILLS.map((skill) => ({ folder: join(folder, skill), source: join(SOURCE, skill), extraFiles }));
  },
});
