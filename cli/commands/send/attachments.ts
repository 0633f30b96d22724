import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { basename } from 'node:path';
import { mediaTypeOf } from '../../../adapters/kits/agent/media-type.js';
import { hasCode, isRecord, messageOf, RouterError } from '../../../core/control/index.js';
import type { Metadata, Part } from '../../../core/index.js';
import { bytesOf } from './prompt.js';

async function read(flag: string, path: string): Promise<Buffer> {
  try {
    return await bytesOf(createReadStream(path), path);
  } catch (error) {
    if (error instanceof RouterError) throw error;
    const why = hasCode(error, 'ENOENT')
      ? 'does not exist'
      : hasCode(error, 'EISDIR')
        ? 'is a folder. Name each file by itself'
        : `cannot be read (${messageOf(error)})`;
    throw new RouterError('FILE_UNREADABLE', `${flag} ${path} ${why}. Nothing was sent.`);
  }
}

export async function filePart(path: string): Promise<Part> {
  const bytes = await read('--file', path);
  return { raw: bytes.toString('base64'), filename: basename(path), mediaType: mediaTypeOf(path, bytes) };
}

/** Editors leave comments, last commas and a byte order mark, and PowerShell writes UTF-16. */
export async function schemaIn(path: string): Promise<Metadata> {
  const bytes = await read('--schema', path);
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  const invalid = (problem: string): RouterError =>
    new RouterError('INVALID_SCHEMA', `--schema ${path} ${problem}. Nothing was sent.`);
  if (encoding === 'utf-8' && !isUtf8(bytes)) throw invalid('is not UTF-8 text. Save it as that');
  const text = new TextDecoder(encoding).decode(bytes);

  const { parse, printParseErrorCode } = await import('jsonc-parser');
  const mistakes: NonNullable<Parameters<typeof parse>[1]> = [];
  const schema: unknown = parse(text, mistakes, { allowTrailingComma: true });
  const [mistake] = mistakes;
  if (mistake) {
    const line = text.slice(0, mistake.offset).split('\n').length;
    throw invalid(`is not JSON: ${printParseErrorCode(mistake.error)} in line ${line}`);
  }
  if (!isRecord(schema) || schema.type !== 'object')
    throw invalid('must be a JSON Schema with "type": "object"');
  return schema;
}
