import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';
import imports from './lint/imports.js';

const TESTS = ['**/*.test.ts', '**/*.fixture.ts', '**/*.opt-in.ts'];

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
      '@typescript-eslint/no-confusing-void-expression': [
        'error',
        { ignoreArrowShorthand: true, ignoreVoidReturningFunctions: true },
      ],
    },
  },
  {
    files: [...TESTS, '*.config.ts', 'docs/examples/**/*.ts'],
    extends: [typescript.configs.disableTypeChecked],
    rules: { '@typescript-eslint/no-empty-function': 'off', 'require-yield': 'off' },
  },
  { files: ['**/*.{js,mjs}'], languageOptions: { globals: { console: 'readonly', process: 'readonly' } } },
  {
    files: ['**/*.{ts,tsx}'],
    ignores: [...TESTS, 'docs/**'],
    plugins: { imports },
    rules: { 'imports/boundaries': 'error', 'imports/no-circle': 'error' },
  },
  {
    files: ['**/*.ts'],
    ignores: [...TESTS, 'cli/exit.ts', 'conformance/bench/**'],
    rules: {
      'no-restricted-properties': [
        'error',
        { object: 'process', property: 'exit', message: 'It can hang. Use exit() of cli/exit.ts.' },
      ],
    },
  },
);
