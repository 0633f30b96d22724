export { gitDiff, gitDiff as default } from '../../adapters/kits/agent/index.js';
