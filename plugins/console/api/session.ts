export interface Refusal {
  code: string;
  message: string;
}

/** What the command `console` of the private socket returns. */
export interface Invitation {
  url: string;
  expiresAt: string;
}

/** The file of the state folder that keeps the port and the sessions over a restart. */
export const SESSIONS_FILE = 'router.console';

/** What a browser signs to get a token. It is new whenever the port opens, so no signature is good for a later router. */
export interface Challenge {
  challenge: string;
}

/** Good while its session lasts and the port stays open. */
export interface Grant {
  token: string;
}

/**
 * On each response within a session: the SHA-256 of `proofText`, in base64url. A browser sends its public key only
 * with its ticket, so another program that takes the port later cannot make one.
 */
export const PROOF_HEADER = 'x-console-proof';

export const proofText = (publicKey: string, token: string): string => `${publicKey} ${token}`;
