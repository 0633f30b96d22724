import { test } from 'vitest';
import { conform } from '../../conformance/index.js';
import { expectConforming, scriptedAgent } from './acp.fixture.js';
import { acp } from './index.js';

test('acp conforms in front of a scripted agent', { timeout: 180_000 }, async () => {
  const { options } = scriptedAgent();
  const prompts = { complete: 'hello', long: 'hold', ask: 'ask ls', answer: 'deny' };
  expectConforming(await conform(() => acp(options), { prompts, bindings: ['JSONRPC', 'MCP'] }));
});
