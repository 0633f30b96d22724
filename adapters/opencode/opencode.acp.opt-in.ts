import { testPreset } from '../../conformance/agents/scenarios.fixture.js';
import { opencode } from './index.js';

testPreset(opencode, {
  tools: {
    read: (filePath) => ['read', { filePath }],
    edit: (filePath, oldString, newString) => ['edit', { filePath, oldString, newString }],
    write: (filePath, content) => ['write', { filePath, content }],
  },
});
