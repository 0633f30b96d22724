import { createRequire } from 'node:module';

export const { version } = createRequire(import.meta.url)('a2a-router/package.json') as { version: string };
