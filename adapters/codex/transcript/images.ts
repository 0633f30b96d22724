import { hash } from 'node:crypto';
import type { Artifact } from '../../../core/index.js';
import type { ImageGeneration } from '../client/protocol.js';

/** In base64. Half of an agent's usual `maxOutputBytes`, so that images do not fail the task or crowd out its patch. */
const MAX_BYTES = 32 * 1024 * 1024;
const DESCRIPTION_CHARACTERS = 1000;

const FORMATS = [
  { start: /^\x89PNG/, mediaType: 'image/png', extension: 'png' },
  { start: /^\xff\xd8\xff/, mediaType: 'image/jpeg', extension: 'jpg' },
  { start: /^GIF8/, mediaType: 'image/gif', extension: 'gif' },
  { start: /^RIFF.{4}WEBP/s, mediaType: 'image/webp', extension: 'webp' },
];
const UNKNOWN_FORMAT = { mediaType: 'application/octet-stream', extension: 'bin' };

export const IMAGE_TYPES = FORMATS.map(({ mediaType }) => mediaType);

/**
 * Makes an artifact of each image that Codex has generated. The bytes come with the item. Its `savedPath` is never read:
 * the router may read more than Codex, which could have put a link there.
 */
export class Images {
  /** The ids of the artifacts that the task has. */
  readonly returned: Set<string>;
  private readonly leftOut = new Set<string>();
  private bytesLeft = MAX_BYTES;

  constructor(returned: string[]) {
    this.returned = new Set(returned);
  }

  get note(): string | undefined {
    return this.leftOut.size === 0
      ? undefined
      : `Left out: ${this.leftOut.size} of Codex's images, which came without their bytes or past the limit of 32 MiB.`;
  }

  /** Nothing for an image that has failed, that the task has already, or that is left out. */
  artifactOf({ id, status, result = '', revisedPrompt }: ImageGeneration): Artifact | undefined {
    const artifactId = `image-${hash('sha256', id + result).slice(0, 12)}`;
    if (this.returned.has(artifactId) || (result === '' && status !== 'completed')) return undefined;
    const bytes = Buffer.from(result, 'base64');
    if (bytes.length === 0 || result.length > this.bytesLeft) {
      this.leftOut.add(artifactId);
      return undefined;
    }
    this.returned.add(artifactId);
    this.bytesLeft -= result.length;
    const head = bytes.toString('latin1', 0, 12);
    const { mediaType, extension } = FORMATS.find(({ start }) => start.test(head)) ?? UNKNOWN_FORMAT;
    return {
      artifactId,
      name: 'Image',
      description: revisedPrompt?.slice(0, DESCRIPTION_CHARACTERS).toWellFormed(),
      parts: [{ raw: bytes.toString('base64'), mediaType, filename: `${artifactId}.${extension}` }],
    };
  }
}
