import stableStringify from 'safe-stable-stringify';
import { isRecord, type Metadata } from '../../../core/index.js';
import type { Views } from './shapes.js';

/** The official SDKs each put a card into a canonical form of their own before they verify it, and none is the specification's. */

/** Fields that the proto marks as required or `optional`, and that are therefore signed even with a default value. */
const ALWAYS_SIGNED = new Set([
  ...['id', 'name', 'version', 'documentationUrl', 'iconUrl', 'url', 'organization', 'scopes'],
  ...['defaultInputModes', 'defaultOutputModes', 'skills', 'tags'],
  ...['streaming', 'pushNotifications', 'extendedAgentCard'],
]);

/** Their keys are not A2A's. */
const FREE_FORM = ['params', 'scopes'];

/** A2A 1.0, section 8.4.1. */
function withoutDefaults(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutDefaults);
  if (!isRecord(value)) return value;
  const isCardOrSkill = 'skills' in value || 'tags' in value;
  const isSigned = ([key, field]: [string, unknown]): boolean =>
    ALWAYS_SIGNED.has(key) ||
    (key === 'description' && isCardOrSkill) ||
    !(field === '' || field === false || (Array.isArray(field) && field.length === 0));
  return Object.fromEntries(
    Object.entries(value)
      .filter(isSigned)
      .map(([key, field]) => [key, FREE_FORM.includes(key) ? field : withoutDefaults(field)]),
  );
}

const specificationForm = (card: Metadata): string => stableStringify(withoutDefaults(card)) ?? '';

/** Python writes a float with a point, or from these bounds on with an exponent of two digits or more. */
function pythonFloat(value: number): string {
  const size = Math.abs(value);
  if (size >= 1e16 || (size > 0 && size < 1e-4)) return value.toExponential().replace(/(?<=e.)(\d)$/, '0$1');
  return Number.isInteger(value) ? value.toFixed(1) : String(value);
}

/** JSON's whole numbers stay whole in Python, unless they have passed through protobuf. */
const pythonNumber = (value: number): string =>
  /[.e]/.test(String(value)) ? pythonFloat(value) : String(value);

const pythonString = (text: string): string =>
  JSON.stringify(text).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** As Python's `json.dumps` writes a value, once the SDK has left out whatever is empty. Nothing gives `''`. */
function pythonJson(value: unknown, number: (value: number) => string): string {
  if (typeof value === 'string') return value && pythonString(value);
  if (typeof value === 'number') return number(value);
  if (typeof value === 'boolean') return String(value);
  if (Array.isArray(value)) {
    const items = value.map((item) => pythonJson(item, number)).filter(Boolean);
    return items.length > 0 ? `[${items.join()}]` : '';
  }
  if (!isRecord(value)) return '';
  const fields = Object.keys(value)
    .sort()
    .flatMap((key) => {
      const field = pythonJson(value[key], number);
      return field ? [`${pythonString(key)}:${field}`] : [];
    });
  return fields.length > 0 ? `{${fields.join()}}` : '';
}

async function currentForms(card: Metadata): Promise<string[]> {
  const { AgentCard, canonicalizeAgentCard } = await import('@a2a-js/sdk');
  // It wants wire JSON despite its type: given the SDK's own form of a scheme, it leaves that out.
  const javaScript = canonicalizeAgentCard({ ...AgentCard.fromJSON({}), ...card });
  return [javaScript, pythonJson(JSON.parse(javaScript), pythonFloat), specificationForm(card)];
}

/** The Python SDK 0.3 leaves out each field that has the default of its model. */
function legacyForm({ securitySchemes = {}, preferredTransport, ...card }: Metadata): string {
  const schemes = Object.entries(isRecord(securitySchemes) ? securitySchemes : {}).map(
    ([name, scheme]) => [name, isRecord(scheme) && { ...scheme, type: undefined }] as const,
  );
  const changed = {
    ...card,
    protocolVersion: undefined,
    preferredTransport: preferredTransport === 'JSONRPC' ? undefined : preferredTransport,
    securitySchemes: Object.fromEntries(schemes),
  };
  return pythonJson(changed, pythonNumber);
}

/** What to sign so that each of a card's readers finds a signature of its own form. One that verifies is enough. */
export async function payloadsOf(
  card: Metadata,
  { '1.0': current, '0.3': legacy }: Views,
): Promise<string[]> {
  const forms = [
    ...(current ? await currentForms(current) : []),
    ...(legacy ? [legacyForm(legacy)] : []),
    specificationForm(card),
  ];
  return [...new Set(forms)];
}
