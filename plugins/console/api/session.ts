export interface Refusal {
  code: string;
  message: string;
}

/** What the command `console` of the private socket returns. */
export interface Invitation {
  url: string;
  expiresAt: string;
}
