/** How callers prove who they are, as an Agent Card of A2A 1.0 declares it. */

interface Flow {
  /** Each scope, with its description. */
  scopes: Record<string, string>;
  refreshUrl?: string;
}

interface OAuthFlows {
  authorizationCode?: Flow & { authorizationUrl: string; tokenUrl: string; pkceRequired?: boolean };
  clientCredentials?: Flow & { tokenUrl: string };
  deviceCode?: Flow & { deviceAuthorizationUrl: string; tokenUrl: string };
  implicit?: Flow & { authorizationUrl: string };
  password?: Flow & { tokenUrl: string };
}

/** It holds exactly one of these. */
export interface SecurityScheme {
  apiKeySecurityScheme?: { description?: string; location: 'header' | 'query' | 'cookie'; name: string };
  httpAuthSecurityScheme?: { description?: string; scheme: string; bearerFormat?: string };
  oauth2SecurityScheme?: { description?: string; flows: OAuthFlows; oauth2MetadataUrl?: string };
  openIdConnectSecurityScheme?: { description?: string; openIdConnectUrl: string };
  mtlsSecurityScheme?: { description?: string };
}

/** Schemes that are needed together, each with its scopes. */
export interface SecurityRequirement {
  schemes: Record<string, { list?: string[] }>;
}
