/** ACP's content blocks as A2A's parts, and back. */
import type {
  ContentBlock,
  PromptCapabilities,
  SessionUpdate,
  ToolCallContent,
} from '@agentclientprotocol/sdk';
import { mediaTypeOf, type Part } from '../../../core/index.js';
import { editorErrors } from '../errors.js';

/** Clients limit the size of a message: the official SDK to 32 MiB. */
const MAX_CHARACTERS = 16 * 1024 * 1024;
const CHUNK_CHARACTERS = 256 * 1024;

type ChunkKind = 'user_message_chunk' | 'agent_message_chunk' | 'agent_thought_chunk';

export function promptCapabilitiesOf(inputModes = ['*/*']): PromptCapabilities {
  const takes = (family: string): boolean =>
    inputModes.some((mode) => mode === '*/*' || mode.startsWith(family));
  return { image: takes('image/'), audio: takes('audio/'), embeddedContext: true };
}

/** Backends pass a text part on without its name, so the text has to say where it is from. */
const headingOf = (uri: string): string => `Attached from ${uri}:\n`;

function fileOf(content: Part, mediaType?: string | null, filename?: string): Part {
  return { ...content, ...(mediaType && { mediaType }), ...(filename && { filename }) };
}

const nameIn = (uri?: string | null): string | undefined => uri?.split(/[?#]/)[0]?.split('/').at(-1);

function partOf(block: ContentBlock): Part {
  switch (block.type) {
    case 'text':
      return { text: block.text };
    case 'image':
      return fileOf({ raw: block.data }, block.mimeType, nameIn(block.uri));
    case 'audio':
      return fileOf({ raw: block.data }, block.mimeType);
    case 'resource_link':
      return fileOf({ url: block.uri }, block.mimeType, block.name);
    case 'resource': {
      const { resource } = block;
      const { uri, mimeType } = resource;
      return 'text' in resource
        ? { text: headingOf(uri) + resource.text, metadata: { uri } }
        : fileOf({ raw: resource.blob }, mimeType, nameIn(uri));
    }
  }
}

/** A prompt as the agent gets it. Throws if it is too large. */
export function partsOf(prompt: ContentBlock[]): Part[] {
  const parts = prompt.map(partOf);
  const size = parts.reduce((sum, { text, raw, url }) => sum + (text ?? raw ?? url ?? '').length, 0);
  if (size > MAX_CHARACTERS) throw editorErrors.promptTooLarge(MAX_CHARACTERS);
  return parts;
}

/** Markdown that shows the text as it is, whatever it holds. */
export function fenced(text: string, language = ''): string {
  let longest = 2;
  for (const [run] of text.matchAll(/`{3,}/g)) longest = Math.max(longest, run.length);
  const fence = '`'.repeat(longest + 1);
  return `${fence}${language}\n${text}${text.endsWith('\n') ? '' : '\n'}${fence}`;
}

/** Editors that are not written in JavaScript refuse a message with half of a character. */
const textBlockOf = (text: string): ContentBlock => ({ type: 'text', text: text.toWellFormed() });

export const toolTextOf = (text: string): ToolCallContent => ({
  type: 'content',
  content: textBlockOf(text),
});

export const endsInHalfCharacter = (text: string): boolean => /[\ud800-\udbff]/.test(text.slice(-1));

function textBlocksOf(text: string): ContentBlock[] {
  const blocks: ContentBlock[] = [];
  for (let from = 0, to: number; from < text.length; from = to) {
    to = from + CHUNK_CHARACTERS;
    if (endsInHalfCharacter(text.slice(from, to))) to++;
    blocks.push(textBlockOf(text.slice(from, to)));
  }
  return blocks;
}

/** The words of a text or a data part. */
export function wordsOf({ text, data }: Part): string | undefined {
  return data === undefined ? text : fenced(JSON.stringify(data, null, 2), 'json');
}

function blocksOf(part: Part): ContentBlock[] {
  const { text, url, raw, filename, mediaType, metadata: { uri } = {} } = part;
  const name = filename ?? url ?? 'file';
  if (typeof uri === 'string' && text?.startsWith(headingOf(uri)))
    return [{ type: 'resource', resource: { uri, text: text.slice(headingOf(uri).length) } }];
  if (url !== undefined) return [{ type: 'resource_link', uri: url, name, mimeType: mediaType }];
  if (raw === undefined) return textBlocksOf(wordsOf(part) ?? '');
  if (raw.length > MAX_CHARACTERS)
    return textBlocksOf(`(${name} is too large to show. \`a2a-router tasks show --json\` has it.)`);

  const mimeType = mediaTypeOf(part);
  if (mimeType.startsWith('image/')) return [{ type: 'image', data: raw, mimeType }];
  if (mimeType.startsWith('audio/')) return [{ type: 'audio', data: raw, mimeType }];
  const resource = { uri: `attachment:${encodeURIComponent(name.toWellFormed())}`, blob: raw, mimeType };
  return [{ type: 'resource', resource }];
}

/** Parts as chunks of one message. An editor joins those, so texts get a line break between them. */
export function chunksOf(sessionUpdate: ChunkKind, messageId: string, parts: Part[]): SessionUpdate[] {
  const blocks: ContentBlock[] = [];
  for (const part of parts) {
    const next = blocksOf(part);
    if (blocks.at(-1)?.type === 'text' && next[0]?.type === 'text') blocks.push(textBlockOf('\n'));
    blocks.push(...next);
  }
  return blocks.map((content) => ({ sessionUpdate, messageId, content }));
}
