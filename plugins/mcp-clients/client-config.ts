import { isUtf8 } from 'node:buffer';
import { accessSync, constants, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import stableStringify from 'safe-stable-stringify';
import writeFileAtomic from 'write-file-atomic';
import { isRecord, messageOf, RouterError } from '../../core/index.js';
import type { Client } from './clients.js';
import type { Fields } from './formats.js';

const BOM = '\ufeff';
const OWNER_WRITES = 0o200;

/** A rename keeps the file whole through a crash. It would part hard links, and replace a link to a missing file. */
function replaceFile(file: string, text: string): void {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (stats && !(stats.mode & OWNER_WRITES)) throw new Error('it is read-only');
  if (stats) accessSync(file, constants.W_OK);
  else mkdirSync(dirname(file), { recursive: true });
  if (stats?.nlink === 1) writeFileAtomic.sync(file, text);
  else writeFileSync(file, text, { mode: 0o600 });
}

/** One config file of a client. It changes one server's entry and nothing else, or throws. */
export class ClientConfig {
  readonly servers: Fields;
  private readonly text: string;
  private readonly settings: Fields;

  constructor(
    readonly client: Client,
    readonly file: string,
  ) {
    this.text = this.read();
    this.settings = this.parse(this.text);
    const { [client.table]: servers = {} } = this.settings;
    if (!isRecord(servers))
      throw this.refusal(`has no table of servers in ${client.table}`, 'Correct it first.');
    this.servers = servers;
  }

  refusal(why: string, fix: string): RouterError {
    const code = `${this.client.name.replace('-', '_').toUpperCase()}_CONFIG`;
    return new RouterError(code, `${this.file} ${why}, and was left as it is. ${fix}`);
  }

  /** `byHand` tells the user what to do if this cannot. */
  write(name: string, after: Fields, byHand: string): void {
    const edited = this.edited(name, after);
    if (edited === undefined)
      throw this.refusal('lists its MCP servers in a form that cannot be added to', byHand);
    if (this.read() !== this.text)
      throw this.refusal('has just been changed by another program', 'Try again.');
    try {
      replaceFile(this.file, edited);
    } catch (error) {
      throw this.refusal(`cannot be written (${messageOf(error)})`, byHand);
    }
  }

  /** The new text, if it reads as the old one with just this entry changed. */
  private edited(name: string, after: Fields): string | undefined {
    const { format, table } = this.client;
    const before = this.servers[name];
    const mark = this.text.startsWith(BOM) ? BOM : '';
    try {
      const edit = { table, name, before: isRecord(before) ? before : undefined, after };
      const edited = mark + format.apply(this.text.slice(mark.length), edit);
      const expected = { ...this.settings, [table]: { ...this.servers, [name]: after } };
      return stableStringify(this.parse(edited)) === stableStringify(expected) ? edited : undefined;
    } catch {
      return undefined;
    }
  }

  private read(): string {
    let bytes: Buffer;
    try {
      bytes = existsSync(this.file) ? readFileSync(this.file) : Buffer.alloc(0);
    } catch (error) {
      throw this.refusal(`cannot be read (${messageOf(error)})`, 'Correct that first.');
    }
    if (!isUtf8(bytes)) throw this.refusal('is not UTF-8 text', 'Save it as UTF-8.');
    return bytes.toString();
  }

  private parse(text: string): Fields {
    const { format } = this.client;
    try {
      const settings = format.parse(text.startsWith(BOM) ? text.slice(1) : text);
      if (!isRecord(settings)) throw new Error('it holds no object');
      return settings;
    } catch (error) {
      throw this.refusal(`is not valid ${format.name} (${messageOf(error)})`, 'Correct it first.');
    }
  }
}
