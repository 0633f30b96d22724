import type { CheckInfo } from '../check.js';
import { accessChecks } from './access.js';
import type { BindingCheck } from './binding-check.js';
import { cardChecks } from './card.js';
import { encodingChecks } from './encoding.js';
import { entryChecks } from './entries.js';
import { errorChecks } from './errors.js';
import { legacyChecks, legacyRestChecks } from './legacy.js';
import { listingChecks } from './listing.js';
import { mcpChecks } from './mcp.js';
import { messageChecks } from './messages.js';
import { negotiationChecks } from './negotiation.js';
import { preferenceChecks } from './preferences.js';
import { pushChecks } from './push.js';
import { questionChecks } from './questions.js';
import { raceChecks } from './races.js';
import { restartCheck } from './restart.js';
import { streamingChecks } from './streaming.js';
import { taskChecks } from './tasks.js';

export { cardChecks, legacyChecks, legacyRestChecks, mcpChecks, restartCheck };

export const bindingChecks: BindingCheck[] = [
  ...messageChecks,
  ...taskChecks,
  ...questionChecks,
  ...streamingChecks,
  ...listingChecks,
  ...pushChecks,
  ...errorChecks,
  ...encodingChecks,
  ...negotiationChecks,
  ...preferenceChecks,
  ...raceChecks,
  ...accessChecks,
];

/** Every check of the suite. */
export const CHECKS: readonly CheckInfo[] = [
  ...entryChecks,
  ...cardChecks,
  ...bindingChecks,
  ...legacyChecks,
  ...legacyRestChecks,
  ...mcpChecks,
  restartCheck,
].map(({ id, section, level, title }) => ({ id, section, level, title }));
