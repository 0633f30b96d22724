import { isRecord } from '../../../core/index.js';
import { type AgentFacts, factsOf } from './card.js';
import { type CardInterface, type Endpoint, interfacesOf, preferredOf } from './card-interfaces.js';
import type { CardSecurity } from './card-security.js';
import { field, type Fields, fieldsOf, quoted, recordsAt, textAt } from './fields.js';
import type { FoundCard } from './find-card.js';

export interface CardProblem {
  /** With an error the agent cannot be called. A warning is a departure from A2A that the router gets past. */
  level: 'error' | 'warning';
  /** A path in the card, such as `skills[0].tags`. */
  field: string;
  message: string;
}

/** A card for a person to read. Every text in it is the peer's. */
export interface CardReport extends AgentFacts {
  cardUrl: string;
  inputModes: string[];
  outputModes: string[];
  skills: { id: string; name: string; description: string; tags: string[] }[];
  extensions: { uri: string; required: boolean }[];
  interfaces: { binding: string; version: string; url: string; use: 'preferred' | 'usable' | 'unusable' }[];
  problems: CardProblem[];
  /** As the peer sent it. */
  card: unknown;
}

const warning = (path: string, message: string): CardProblem => ({ level: 'warning', field: path, message });

const textsAt = (fields: Fields, key: string): string[] =>
  [field(fields, key)].flat().filter((item) => typeof item === 'string');

const KINDS = {
  'a string': (value: unknown) => typeof value === 'string',
  'an object': isRecord,
  'a list of strings': (value: unknown) =>
    Array.isArray(value) && value.every((item) => typeof item === 'string'),
  'a list of objects': (value: unknown) => Array.isArray(value) && value.every(isRecord),
  'true or false': (value: unknown) => typeof value === 'boolean',
};
type Shape = Record<string, keyof typeof KINDS>;

/** A name that ends in `?` is optional. */
const CARD: Shape = {
  name: 'a string',
  description: 'a string',
  version: 'a string',
  capabilities: 'an object',
  defaultInputModes: 'a list of strings',
  defaultOutputModes: 'a list of strings',
  skills: 'a list of objects',
  'protocolVersion?': 'a string',
  'supportedInterfaces?': 'a list of objects',
  'additionalInterfaces?': 'a list of objects',
  'securitySchemes?': 'an object',
  'securityRequirements?': 'a list of objects',
  'security?': 'a list of objects',
};
const CAPABILITIES: Shape = {
  'streaming?': 'true or false',
  'pushNotifications?': 'true or false',
  'extensions?': 'a list of objects',
};
const SKILL: Shape = { id: 'a string', name: 'a string', description: 'a string', tags: 'a list of strings' };

function* shapeProblems(fields: Fields, shape: Shape, prefix = ''): Generator<CardProblem> {
  for (const [name, kind] of Object.entries(shape)) {
    const key = name.replace('?', '');
    const value = field(fields, key);
    if (value === undefined || value === '') {
      if (key === name) yield warning(prefix + key, 'is missing.');
    } else if (!KINDS[kind](value)) {
      yield warning(prefix + key, `is ${quoted(value)}, and should be ${kind}.`);
    } else if (!(key in fields)) {
      yield warning(prefix + key, 'is spelt in snake_case, which other clients may not read.');
    }
  }
}

function urlProblem(given: string, { binding, url }: Endpoint): string | undefined {
  if (binding === 'GRPC') return undefined;
  if (!/^https?:\/\//i.test(given))
    return `is ${quoted(given)}, and should be absolute. It is read as ${url}.`;
  const isMoved = new URL(given).origin !== new URL(url).origin;
  return isMoved
    ? `is ${quoted(given)}, which is not where the card was found. It is read as ${url}.`
    : undefined;
}

function* interfaceProblems(offered: CardInterface, level: CardProblem['level']): Generator<CardProblem> {
  const { given, fields, endpoint, fault } = offered;
  if (!endpoint) {
    const message = {
      binding: `is ${quoted(given.binding)}. The router speaks JSONRPC, HTTP+JSON and GRPC.`,
      version: `is ${quoted(given.version)}. The router speaks 1.0 and 0.3.`,
      url: given.url === undefined ? 'is missing.' : `is ${quoted(given.url)}, which is no URL.`,
      origin: `is ${quoted(given.url)}, on another origin than the card. Calls and credentials do not follow it.`,
    }[fault];
    yield { level, field: fields[fault === 'origin' ? 'url' : fault], message };
    return;
  }
  const ofUrl = urlProblem(given.url ?? '', endpoint);
  if (ofUrl) yield warning(fields.url, ofUrl);
  // 0.3 has a default for the main one.
  const isDefault = given.binding === undefined && fields.binding === 'preferredTransport';
  if (given.binding !== endpoint.binding && !isDefault) {
    const is = given.binding === undefined ? 'missing' : quoted(given.binding);
    yield warning(fields.binding, `is ${is}. It is read as ${endpoint.binding}.`);
  }
  if (!/^(1\.\d+|0\.3)(\.\d+)?$/.test(given.version ?? '')) {
    const is = given.version === undefined ? 'missing' : quoted(given.version);
    yield warning(fields.version, `is ${is}. The agent is called in ${endpoint.version} first.`);
  }
}

function* securityProblems({ schemes, requirements }: CardSecurity, card: Fields): Generator<CardProblem> {
  for (const scheme of schemes) {
    const path = `securitySchemes.${scheme.name}`;
    if (scheme.type === 'unknown') yield warning(path, 'is of no type that A2A has.');
    if (scheme.type === 'apiKey' && scheme.parameter === '')
      yield warning(path, 'does not name its header or parameter.');
    if (scheme.type === 'oauth2' && scheme.flows.length === 0) yield warning(path, 'has no flow.');
  }
  const declared = new Set(schemes.map(({ name }) => name));
  const key = recordsAt(card, 'securityRequirements').length > 0 ? 'securityRequirements' : 'security';
  for (const [at, requirement] of requirements.entries()) {
    for (const { scheme } of requirement)
      if (!declared.has(scheme))
        yield warning(`${key}[${at}]`, `names ${quoted(scheme)}, which is not in securitySchemes.`);
  }
}

function* problemsOf(card: Fields, offered: CardInterface[], security: CardSecurity): Generator<CardProblem> {
  const level = offered.some(({ endpoint }) => endpoint) ? 'warning' : 'error';
  for (const item of offered) yield* interfaceProblems(item, level);
  yield* shapeProblems(card, CARD);
  yield* shapeProblems(fieldsOf(card.capabilities), CAPABILITIES, 'capabilities.');
  const ids = new Set<string>();
  for (const [skill, path] of recordsAt(card, 'skills')) {
    yield* shapeProblems(skill, SKILL, `${path}.`);
    const id = textAt(skill, 'id');
    if (id !== undefined && ids.has(id))
      yield warning(`${path}.id`, `is ${quoted(id)}, as that of an earlier skill is.`);
    if (id !== undefined) ids.add(id);
  }
  yield* securityProblems(security, card);
}

/** Keeps the first of those with the same key. */
function distinct<T>(items: Iterable<T>, keyOf: (item: T) => unknown[]): T[] {
  const kept = new Map<string, T>();
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    if (!kept.has(key)) kept.set(key, item);
  }
  return [...kept.values()];
}

/** What the router makes of a card, whether it can be used or not. */
export function reportOn({ json, url }: FoundCard): CardReport {
  const card = fieldsOf(json);
  const facts = factsOf(card);
  const offered = interfacesOf(card, url, url);
  const preferred = preferredOf(offered.flatMap(({ endpoint }) => endpoint ?? []));
  const interfaces = offered.map(({ given, endpoint }): CardReport['interfaces'][number] => {
    const { binding = '', version = '', url: address = '' } = endpoint ?? given;
    return {
      binding,
      version,
      url: address,
      use: !endpoint ? 'unusable' : endpoint === preferred ? 'preferred' : 'usable',
    };
  });
  const problems: Iterable<CardProblem> = isRecord(json)
    ? problemsOf(card, offered, facts.security)
    : [{ level: 'error', field: '(card)', message: 'is not a JSON object.' }];
  return {
    cardUrl: url,
    ...facts,
    inputModes: textsAt(card, 'defaultInputModes'),
    outputModes: textsAt(card, 'defaultOutputModes'),
    skills: recordsAt(card, 'skills').map(([skill]) => ({
      id: textAt(skill, 'id') ?? '',
      name: textAt(skill, 'name') ?? '',
      description: textAt(skill, 'description') ?? '',
      tags: textsAt(skill, 'tags'),
    })),
    extensions: recordsAt(fieldsOf(card.capabilities), 'extensions').map(([extension]) => ({
      uri: textAt(extension, 'uri') ?? '',
      required: extension.required === true,
    })),
    interfaces: distinct(interfaces, (item) => [item.binding, item.version, item.url]).filter(
      (item) => item.binding + item.url !== '',
    ),
    problems: distinct(problems, (problem) => [problem.field, problem.message]),
    card: json,
  };
}
