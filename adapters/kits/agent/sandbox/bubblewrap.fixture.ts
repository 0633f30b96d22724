import { delimiter } from 'node:path';
import { bundledBubblewrap } from '../../../../conformance/codex/bundled-bubblewrap.js';

// It comes last, so a machine's own is used if it has one.
process.env.PATH = [process.env.PATH, ...bundledBubblewrap()].join(delimiter);
