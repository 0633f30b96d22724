import { expect, test } from 'vitest';
import { CHECKS } from '../index.js';

/** What A2A 1.0.1 demands of a server, numbered, with the checks that hold it to that. */
const MUSTS = {
  '1 bindings agree (§5.1)': ['task.same-everywhere', 'card.interfaces'],
  '2 media types and the gRPC service (§9.1, §10.1, §11.1)': ['json.envelope', 'send.result'],
  '3 REST paths and queries (§11.3, §11.5)': ['list.filters', 'list.artifacts'],
  '4 service parameters (§3.2.6)': ['version.header-case'],
  '5 validation (§3.3.2, §5.7)': ['json.wrong-types', 'list.page-size'],
  '6 results (§3.1.1)': ['send.result', 'task.get', 'cancel.running'],
  '7 states (§4.1.3)': ['send.result', 'stream.events'],
  '8 task ids (§3.4.2)': ['send.unique-ids', 'send.unknown-task'],
  '9 context ids (§3.4.1)': ['context.generated', 'context.kept'],
  "10 a task's context (§3.4.3)": ['question.answer'],
  '11 ended tasks (§3.1.1)': ['send.terminal-task'],
  '13 ids on messages and updates (§4.1.4, §4.2)': ['task.message-ids', 'stream.ids', 'send.direct-message'],
  '14 artifacts (§4.1.7)': ['task.artifact-ids', 'stream.artifacts'],
  '15 blocking (§3.2.2)': ['send.blocks'],
  '16 returnImmediately (§3.2.2)': ['send.returns-immediately', 'send.direct-message'],
  '17 historyLength (§3.2.4)': ['task.history-length', 'question.history-newest'],
  '18 cancel (§3.1.5)': ['cancel.running', 'cancel.finished'],
  '20 AUTH_REQUIRED (§7.6.1)': ['question.auth-required'],
  '21 filters (§3.1.4)': ['list.filters', 'list.since'],
  '22 order and cursors (§3.1.4)': ['list.order', 'list.paging'],
  '23 pages (§3.1.4)': ['list.page-size', 'list.empty-page', 'list.paging'],
  '24 includeArtifacts (§3.1.4)': ['list.artifacts'],
  '25 events (§3.1.2)': ['stream.events'],
  '26 the end of a stream (§3.1.2)': ['stream.closes', 'subscribe.follows'],
  '27 subscriptions (§3.1.6)': ['subscribe.refusals', 'subscribe.follows'],
  '28 several streams (§3.5.2)': ['subscribe.follows', 'race.dropped-stream', 'race.slow-stream'],
  '29 server-sent events (§9.4.2, §11.7)': ['stream.framing'],
  '30 no streaming (§3.3.4)': ['stream.not-offered'],
  '31 no webhooks (§3.3.4)': ['push.not-offered'],
  '32 configs (§3.1.7)': ['push.configs', 'push.delivers'],
  '33 unknown and deleted configs (§3.1.8 to §3.1.10)': ['push.unknown', 'push.configs', 'push.stops'],
  '34 delivery (§4.3.3)': ['push.delivers'],
  "36 JSON-RPC's codes (§9.5)": ['errors.json-rpc-codes'],
  '37 the form of errors (§3.3.2, §11.6)': ['errors.json-rpc-form', 'errors.rest-form'],
  '38 ErrorInfo (§10.6, §11.6)': ['errors.info'],
  '39 absent and unknown versions (§3.6.2)': ['version.absent', 'version.unsupported'],
  '40 patch versions (§3.6)': ['version.patch'],
  '41 required extensions (§3.3.4)': ['extension.required'],
  '42 versions of extensions (§4.6.3)': ['extension.no-substitute'],
  '43 tenants (§8.3.2)': ['tenant.routes'],
  '44 the card (§8.2)': ['card.published'],
  '45 interfaces (§8.3.1)': ['card.interfaces'],
  '46 security schemes (§4.5)': ['card.security'],
  '48 the extended card (§13.3)': ['auth.extended-card'],
  '49 signatures (§8.4)': ['card.signature-form', 'card.signature-valid'],
  '50 authentication (§7.4)': ['auth.required'],
  '51 scope (§13.1)': ['scope.tasks', 'scope.lists', 'scope.webhooks', 'scope.message-ids'],
  '52 TLS and logs (§7.1, §13.4)': ['card.tls', 'safety.log'],
  '53 writing JSON (§5.5)': ['json.writes'],
  '54 reading times (§5.6.1)': ['json.odd-values'],
  '56 wrong types (§5.5)': ['json.wrong-types'],
  '57 results of 0.3': ['v03.send'],
  '58 parts and events of 0.3': ['v03.send', 'v03.stream'],
  '59 blocking in 0.3': ['v03.send', 'v03.cancel'],
  '60 webhooks of 0.3': ['v03.push'],
  '61 the card of 0.3': ['v03.card'],
  '62 REST of 0.3': ['v03.rest'],
};

/** The points that only advise or allow. */
const ADVICE = {
  '12 media types of parts (§3.1.1)': ['send.media-type'],
  '19 repeated messages (§3.3.1)': ['race.duplicate-sends'],
  '35 careful delivery (§13.2, §14.1.1)': ['push.retries', 'safety.file-url'],
  '47 caching (§8.6.1)': ['card.caching'],
  '55 null and empty values (§5.5)': ['json.reads'],
};

const levelOf = (id) => CHECKS.find((check) => check.id === id)?.level;

test('no point of the list is left out', () => {
  const numbers = Object.keys({ ...MUSTS, ...ADVICE }).map((point) => parseInt(point));
  expect(numbers.sort((a, b) => a - b)).toEqual(Array.from({ length: 62 }, (_, index) => index + 1));
});

test.each([
  ['MUST', MUSTS],
  ['SHOULD', ADVICE],
])('every %s has checks of that level', (level, points) => {
  const uncovered = Object.entries(points).filter(
    ([, ids]) => !ids.length || ids.some((id) => levelOf(id) !== level),
  );
  expect(uncovered).toEqual([]);
});

test('no two checks share an id', () => {
  expect(new Set(CHECKS.map(({ id }) => id)).size).toBe(CHECKS.length);
});
