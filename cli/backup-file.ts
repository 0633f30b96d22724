export { backUp } from './commands/upkeep/backup-file.js';
