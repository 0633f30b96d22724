import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';

const TESTS = ['**/*.test.ts', '**/*.fixture.ts', '**/*.opt-in.ts'];

const CORE_INSIDES = {
  regex: '(^|/)core/(?!(index|client)\\.js$)',
  message: 'Import the core through core/index.js.',
};
const outside = (...folders) => ({
  regex: `^(\\.\\./)+(${folders.join('|')})/`,
  message: 'This import runs against the arrows in docs/architecture.md.',
});
const SIBLING_INSIDES = {
  regex: '^\\.\\./(?!\\.\\./)[^/]+/(?!index\\.js$)|(^|/)(adapters|plugins)/[^/]+/(?!index\\.js$)',
  message: 'Import another adapter or plugin through its index.js.',
};

/** Forbids imports that match `patterns` in the source files of `folders`. */
const arrows = (folders, ...patterns) => ({
  files: folders.map((folder) => `${folder}/**/*.{ts,tsx}`),
  ignores: TESTS,
  rules: { 'no-restricted-imports': ['error', { patterns }] },
});

export default defineConfig(
  { ignores: ['dist', 'coverage'] },
  js.configs.recommended,
  {
    files: ['**/*.{ts,tsx}'],
    extends: [typescript.configs.strictTypeChecked, typescript.configs.stylisticTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      // The A2A SDK and undici declare plain option and result shapes as classes.
      '@typescript-eslint/no-unsafe-class-instance-assignment': 'off',
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
    },
  },
  {
    files: [...TESTS, '*.config.ts', 'docs/examples/**/*.ts'],
    extends: [typescript.configs.disableTypeChecked],
    rules: { '@typescript-eslint/no-empty-function': 'off', 'require-yield': 'off' },
  },
  { files: ['**/*.{js,mjs}'], languageOptions: { globals: { console: 'readonly', process: 'readonly' } } },
  arrows(['core'], outside('adapters', 'plugins', 'config-schema', 'conformance', 'cli')),
  arrows(
    ['adapters', 'plugins'],
    CORE_INSIDES,
    SIBLING_INSIDES,
    outside('config-schema', 'conformance', 'cli'),
  ),
  arrows(['config-schema'], CORE_INSIDES, outside('adapters', 'plugins', 'conformance', 'cli')),
  arrows(['conformance'], CORE_INSIDES, outside('cli')),
  arrows(['cli'], CORE_INSIDES),
);
