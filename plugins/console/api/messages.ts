import type { Block } from './blocks.js';

export type Sent = { taskId: string } | { reply: Block[] };
