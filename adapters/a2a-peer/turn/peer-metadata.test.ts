import { expect, test } from 'vitest';
import { uncertaintyIn } from './peer-metadata.js';

test.each([
  ['router_restarted', 'router_restarted'],
  ['failed on: my prompt', 'peer_outcome_unknown'],
  ['x'.repeat(65), 'peer_outcome_unknown'],
  [7, 'peer_outcome_unknown'],
])("a peer's cause %j is passed on as %j", (unknownCause, expected) => {
  expect(uncertaintyIn({ bridgeState: 'outcome_unknown', unknownCause }).unknownCause).toBe(expected);
});
