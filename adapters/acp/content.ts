import { isUtf8 } from 'node:buffer';
import type { ContentBlock, PromptCapabilities } from '@agentclientprotocol/sdk';
import { mediaTypeOf, type Part } from '../../core/index.js';
import { acpErrors } from './errors.js';

/** Agents take a prompt that starts with a slash for a command of their own, such as `/logout`. Gemini CLI also takes `$`. */
const COMMAND = /^\s*[/$]/;

export function inputModesOf({ image, audio, embeddedContext }: PromptCapabilities = {}): string[] {
  return [
    'text/plain',
    'text/*',
    'application/json',
    ...(image ? ['image/*'] : []),
    ...(audio ? ['audio/*'] : []),
    ...(embeddedContext ? ['*/*'] : []),
  ];
}

function fileBlock(part: Part, bytes: Buffer, can: PromptCapabilities): ContentBlock | undefined {
  const mimeType = mediaTypeOf(part);
  const name = (part.filename ?? 'file').toWellFormed();
  // A2A also allows the URL-safe alphabet, and ACP does not.
  const data = bytes.toString('base64');
  if (can.image && mimeType.startsWith('image/')) return { type: 'image', mimeType, data };
  if (can.audio && mimeType.startsWith('audio/')) return { type: 'audio', mimeType, data };

  const isText = /^text\/|^application\/json$/.test(mimeType) && isUtf8(bytes);
  if (can.embeddedContext) {
    const content = isText ? { text: bytes.toString() } : { blob: data };
    return {
      type: 'resource',
      resource: { uri: `attachment:${encodeURIComponent(name)}`, mimeType, ...content },
    };
  }
  return isText
    ? { type: 'text', text: `Attached file ${JSON.stringify(name)}:\n${bytes.toString()}` }
    : undefined;
}

function blockOf(part: Part, can: PromptCapabilities): ContentBlock | undefined {
  const { text, url, raw, data, filename, mediaType } = part;
  if (text !== undefined) return { type: 'text', text: COMMAND.test(text) ? `Message:\n${text}` : text };
  if (url !== undefined)
    return { type: 'resource_link', uri: url, name: filename ?? url, mimeType: mediaType };
  if (raw !== undefined) return fileBlock(part, Buffer.from(raw, 'base64'), can);
  const named = filename ? ` ${JSON.stringify(filename)}` : '';
  return { type: 'text', text: `Attached JSON${named}:\n${JSON.stringify(data)}` };
}

/** Parts as the agent takes them. Throws for one that it cannot take. */
export function blocksOf(parts: Part[], can: PromptCapabilities = {}): ContentBlock[] {
  if (parts.every(({ text }) => text?.trim() === '')) throw acpErrors.blankInput();
  return parts.map((part, at) => {
    const block = blockOf(part, can);
    if (!block) throw acpErrors.fileNotTaken(at);
    return block;
  });
}

/** What the agent has sent, as a part. */
export function partOf(block: ContentBlock): Part {
  switch (block.type) {
    case 'text':
      return { text: block.text };
    case 'resource_link':
      return { url: block.uri, filename: block.name, mediaType: block.mimeType ?? undefined };
    case 'resource': {
      const { resource } = block;
      const content = 'text' in resource ? { text: resource.text } : { raw: resource.blob };
      return { ...content, mediaType: resource.mimeType ?? undefined, metadata: { uri: resource.uri } };
    }
    default:
      return { raw: block.data, mediaType: block.mimeType };
  }
}
