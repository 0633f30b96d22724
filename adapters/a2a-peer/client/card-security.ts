import { isRecord } from '../../../core/index.js';
import { field, type Fields, fieldsOf, textAt } from './fields.js';

/** One way to authenticate, under the `name` that the card gives it. */
export type SecurityScheme = { name: string } & (
  | { type: 'apiKey'; location: string; parameter: string }
  /** `scheme` is in lower case, such as `bearer`. */
  | { type: 'http'; scheme: string }
  /** `tokenUrl` is that of the flow `clientCredentials`. */
  | { type: 'oauth2'; flows: string[]; tokenUrl?: string }
  | { type: 'openIdConnect'; discoveryUrl?: string }
  | { type: 'mutualTLS' | 'unknown' }
);

/** The schemes that are needed together, each by its name and with its scopes. */
export type SecurityRequirement = { scheme: string; scopes: string[] }[];

export interface CardSecurity {
  schemes: SecurityScheme[];
  /** Any one of them will do. An empty one allows calls without credentials. */
  requirements: SecurityRequirement[];
}

/** 0.3 names the type of a scheme, and 1.0 wraps the scheme in one of these. */
const WRAPPERS = {
  apikey: 'apiKeySecurityScheme',
  http: 'httpAuthSecurityScheme',
  oauth2: 'oauth2SecurityScheme',
  openidconnect: 'openIdConnectSecurityScheme',
  mutualtls: 'mtlsSecurityScheme',
};

const FLOWS = ['clientCredentials', 'authorizationCode', 'deviceCode', 'implicit', 'password'];

function schemeOf(name: string, outer: Fields): SecurityScheme {
  const wrapped = Object.entries(WRAPPERS).find(([, key]) => isRecord(field(outer, key)));
  const given = wrapped ? fieldsOf(field(outer, wrapped[1])) : outer;
  switch (wrapped?.[0] ?? textAt(given, 'type')?.toLowerCase()) {
    case 'apikey': {
      const location = (textAt(given, 'location') ?? textAt(given, 'in') ?? 'header').toLowerCase();
      return { name, type: 'apiKey', location, parameter: textAt(given, 'name') ?? '' };
    }
    case 'http':
      return { name, type: 'http', scheme: (textAt(given, 'scheme') ?? 'bearer').toLowerCase() };
    case 'oauth2': {
      const flows = fieldsOf(given.flows);
      const tokenUrl = textAt(fieldsOf(field(flows, 'clientCredentials')), 'tokenUrl');
      return { name, type: 'oauth2', flows: FLOWS.filter((flow) => field(flows, flow)), tokenUrl };
    }
    case 'openidconnect':
      return { name, type: 'openIdConnect', discoveryUrl: textAt(given, 'openIdConnectUrl') };
    case 'mutualtls':
      return { name, type: 'mutualTLS' };
    default:
      return { name, type: 'unknown' };
  }
}

/** 0.3 has `{ name: scopes }`, and 1.0 `{ schemes: { name: { list: scopes } } }`. */
function requirementOf(given: Fields): SecurityRequirement {
  return Object.entries(isRecord(given.schemes) ? given.schemes : given).map(([scheme, value]) => ({
    scheme,
    scopes: [isRecord(value) ? value.list : value].flat().filter((scope) => typeof scope === 'string'),
  }));
}

export function securityOf(card: Fields): CardSecurity {
  const schemes = Object.entries(fieldsOf(field(card, 'securitySchemes')));
  const lists = [field(card, 'securityRequirements'), card.security].map((list) =>
    [list].flat().filter(isRecord),
  );
  return {
    schemes: schemes.map(([name, scheme]) => schemeOf(name, fieldsOf(scheme))),
    requirements: (lists.find((list) => list.length > 0) ?? []).map(requirementOf),
  };
}
