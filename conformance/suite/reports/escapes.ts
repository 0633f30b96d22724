/** XML 1.0 cannot hold most of these even as references, and a terminal obeys the rest. */
const ACTIVE = /(?![\n\t])[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069\ufffe\uffff]/gu;

export const withoutControls = (text: string): string =>
  text.replace(ACTIVE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);

export const asXml = (text: string): string =>
  withoutControls(text).replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
