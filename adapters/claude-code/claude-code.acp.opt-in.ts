import { testPreset } from '../../conformance/agents/scenarios.fixture.js';
import { claudeCode } from './index.js';

testPreset(claudeCode, {
  tools: {
    read: (path) => ['Read', { file_path: path }],
    edit: (path, from, to) => ['Edit', { file_path: path, old_string: from, new_string: to }],
    write: (path, content) => ['Write', { file_path: path, content }],
  },
});
