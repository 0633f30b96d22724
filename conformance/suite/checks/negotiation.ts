import { advise, assume, demand } from '../check.js';
import { newId, type Session } from '../session.js';
import type { Reply } from '../wire/client.js';
import { at, textAt } from '../wire/json.js';
import { type BindingCheck, JSON_BINDINGS } from './binding-check.js';

/** A request that is served gives TASK_NOT_FOUND, and costs nothing. */
const probe = (session: Session, headers: Record<string, string | undefined>): Promise<Reply> =>
  session.send(session.message('complete', { taskId: newId() }), undefined, { headers });

const asking = ({ server }: Session, uri: string): Record<string, string> => ({
  'a2a-extensions': [...server.requiredExtensions, uri].join(','),
});

export const negotiationChecks: BindingCheck[] = [
  {
    id: 'version.unsupported',
    section: '§3.6.2',
    level: 'MUST',
    title: 'A version that the server does not speak is refused',
    async run(session) {
      const reply = await probe(session, { 'a2a-version': '99.0' });
      // §10.2 only advises a gRPC server to validate the version.
      if (session.binding === 'GRPC')
        advise(
          session.isError(reply, 'VERSION_NOT_SUPPORTED'),
          'VERSION_NOT_SUPPORTED for version 99.0',
          reply,
        );
      else session.demandError(reply, 'VERSION_NOT_SUPPORTED', 'version 99.0');
    },
  },
  {
    id: 'version.patch',
    section: '§3.6',
    level: 'MUST',
    title: 'A patch number does not count',
    async run(session) {
      const reply = await probe(session, { 'a2a-version': '1.0.1' });
      session.demandError(reply, 'TASK_NOT_FOUND', 'an unknown task under version 1.0.1');
    },
  },
  {
    id: 'version.absent',
    section: '§3.6.2',
    level: 'MUST',
    title: 'Without a version, a 0.3 request is served as 0.3, or refused where the card has no 0.3',
    on: ['JSONRPC'],
    async run(session) {
      const { id } = await session.first();
      const offers03 =
        textAt(session.server.interfaceFor('JSONRPC', '0.3'), 'url') === session.client.endpoint.url;
      for (const version of [undefined, '']) {
        const reply = await session.call('tasks/get', { id }, { headers: { 'a2a-version': version } });
        const isRight = at(reply.result, 'kind') === 'task' || (!offers03 && reply.error);
        demand(isRight, offers03 ? 'a 0.3 task' : 'a 0.3 task or an error', reply);
      }
    },
  },
  {
    id: 'version.header-case',
    section: '§9.2, §11.2',
    level: 'MUST',
    title: 'The version header is read in any case',
    // gRPC has only lower-case keys.
    on: JSON_BINDINGS,
    async run(session) {
      for (const version of ['99.0', '1.0']) {
        const lower = await probe(session, { 'a2a-version': version });
        const upper = await probe(session, { 'a2a-version': undefined, 'A2A-VERSION': version });
        const isSame = upper.error?.code === lower.error?.code;
        demand(isSame, `the same answer to A2A-VERSION: ${version} as in lower case`, lower, upper);
      }
    },
  },
  {
    id: 'extension.required',
    section: '§3.3.4',
    level: 'MUST',
    title: 'A required extension has to be asked for',
    async run(session) {
      assume(session.server.requiredExtensions.length > 0, 'the card requires no extension');
      const reply = await session.send(session.message(), undefined, {
        headers: { 'a2a-extensions': undefined },
      });
      session.demandError(reply, 'EXTENSION_SUPPORT_REQUIRED', 'a send without the required extension');
    },
  },
  {
    id: 'extension.unknown',
    section: '§4.6.3',
    level: 'SHOULD',
    title: 'An unknown extension is ignored',
    async run(session) {
      const reply = await probe(session, asking(session, 'urn:a2a-router:conformance:unknown'));
      session.demandError(reply, 'TASK_NOT_FOUND', 'an unknown task, whatever the extension');
    },
  },
  {
    id: 'extension.no-substitute',
    section: '§4.6.3',
    level: 'MUST',
    title: 'Another version of an extension does not activate the declared one',
    on: 'first',
    turns: 1,
    async run(session) {
      const uri = textAt(
        session.server.extensions.find((item) => !at(item, 'required')),
        'uri',
      );
      assume(uri, 'the card declares no optional extension');
      const newer = /v\d+\D*$/.test(uri) ? uri.replace(/v\d+(\D*)$/, 'v999$1') : `${uri}/v999`;
      const reply = await session.send(session.message(), undefined, { headers: asking(session, newer) });
      const activated = textAt(reply.headers, 'a2a-extensions').split(/\s*,\s*/);
      demand(!activated.includes(uri), `${uri} not to be activated`, reply);
    },
  },
  {
    id: 'tenant.routes',
    section: '§8.3.1',
    level: 'MUST',
    title: "A request with the interface's tenant is served",
    async run(session) {
      assume(session.client.endpoint.tenant, 'the interface names no tenant');
      const reply = await session.sent();
      demand(reply.result, 'a send with the tenant to be taken', reply);
    },
  },
];
