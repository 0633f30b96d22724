import type { Block } from '../../api/index.js';
import { Blocks } from '../text.js';

/** What an agent answered. A `live` answer shows its end. */
export function Answer({ blocks, live = false }: { blocks: Block[]; live?: boolean }) {
  return <Blocks blocks={blocks} live={live} />;
}
