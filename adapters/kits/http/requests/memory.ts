import { getHeapStatistics } from 'node:v8';
import { measureJson } from '../../../../core/index.js';
import { httpErrors } from '../errors.js';

/** A cancel, a query or a short message always gets through. `maxOpenStreams` bounds those that wait. */
const SMALL_BYTES = 16 * 1024;
/** A request is in memory several times over: as bytes, as text, and as values. */
const BUDGET_BYTES = Math.floor(getHeapStatistics().heap_size_limit / 16);
/** A JSON value, however short, takes about as much memory and time as this much text. */
const VALUE_BYTES = 64;
/** Deeper JSON could not be stored and sent back. */
const MAX_DEPTH = 64;

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** All entries of a process count together, as they share its heap. */
let reservedBytes = 0;

/**
 * One request's share of the memory that the process has for large requests. The guarded server keeps one for each
 * body; a transport beside it, such as gRPC or stdio, makes its own.
 */
export class RequestMemory {
  /** The most JSON values and keys in a request. A message outlasts its request, so several have to fit beside a full budget. */
  static readonly maxValues = Math.floor(BUDGET_BYTES / 8 / VALUE_BYTES);

  private size = 0;
  private reserved = 0;
  private isReleased = false;

  /** Once the request turns out large, `whenLarge` gets the function to call when it has been answered. */
  constructor(private readonly whenLarge: (release: () => void) => void) {}

  /** Adds bytes to the request, or throws `SERVER_OVERLOADED`. One request alone always fits. */
  reserve(bytes: number): void {
    this.size += bytes;
    if (this.size <= SMALL_BYTES || this.isReleased) return;
    const others = reservedBytes - this.reserved;
    if (others > 0 && others + this.size > BUDGET_BYTES) {
      this.release();
      throw httpErrors.noMemory(BUDGET_BYTES);
    }
    const isFirst = this.reserved === 0;
    reservedBytes = others + this.size;
    this.reserved = this.size;
    if (isFirst) this.whenLarge(() => this.release());
  }

  /** Adds what the values of this JSON take, on top of its text. Throws if they are too many, or nested too deep. */
  reserveValues(json: string): void {
    const { maxValues } = RequestMemory;
    const { values, keys, depth } = measureJson(json, maxValues);
    if (depth > MAX_DEPTH) throw httpErrors.tooDeep(MAX_DEPTH);
    if (values + keys > maxValues) throw httpErrors.tooManyValues(maxValues);
    this.reserve((values + keys) * VALUE_BYTES);
  }

  /** Reserves the values of this JSON, and parses it. Its own length is the caller's to reserve. */
  parse(json: Buffer | string): unknown {
    try {
      const text = typeof json === 'string' ? json : utf8.decode(json);
      this.reserveValues(text);
      return JSON.parse(text);
    } catch (error) {
      throw error instanceof SyntaxError || error instanceof TypeError ? httpErrors.parseError() : error;
    }
  }

  private release(): void {
    reservedBytes -= this.reserved;
    this.reserved = 0;
    this.isReleased = true;
  }
}
