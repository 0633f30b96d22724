import type { Plugin } from '../../core/index.js';
import { gitDiff } from '../kits/agent/index.js';
import { earlierAttachments } from './input/attachments.js';

/** The plugins that both backends bring. */
export const codexPlugins = (): Plugin[] => [gitDiff(), earlierAttachments()];
