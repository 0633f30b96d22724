import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { parsed } from '../../suite/wire/json.js';
import { TIMEOUT_MS, Violation } from '../violation.js';

/** A Node program that prints one JSON value once it serves, and that can be killed and started again. */
export class Program {
  /** What it printed at its start, for as long as it runs. */
  startupInfo: unknown;
  private child: ChildProcess | undefined;
  private wasKilled = false;

  constructor(
    private readonly args: string[],
    protected readonly env: Record<string, string | undefined>,
    private readonly logFile: string,
  ) {}

  get pid(): number | undefined {
    const { child } = this;
    return child?.exitCode === null && child.signalCode === null ? child.pid : undefined;
  }

  /** Does nothing if it runs. */
  async start(): Promise<void> {
    if (this.pid !== undefined) return;
    if (this.child && !this.wasKilled) throw this.failure('ended by itself');
    const log = openSync(this.logFile, 'a');
    const child = spawn(process.execPath, this.args, { env: this.env, stdio: ['ignore', 'pipe', log] });
    closeSync(log);
    this.child = child;
    this.wasKilled = false;

    const timer = setTimeout(() => child.kill('SIGKILL'), TIMEOUT_MS);
    this.startupInfo = await new Promise((resolve, reject) => {
      let printed = '';
      child.stdout?.setEncoding('utf8').on('data', (text: string) => {
        const value = parsed((printed += text));
        if (value !== undefined) resolve(value);
      });
      child.once('error', reject).once('exit', () => {
        this.startupInfo = undefined;
        reject(this.failure('did not start'));
      });
    }).finally(() => clearTimeout(timer));
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    const { child } = this;
    if (!child || this.pid === undefined) return;
    this.wasKilled = true;
    const timer = setTimeout(() => child.kill('SIGKILL'), TIMEOUT_MS);
    child.kill(signal);
    await once(child, 'exit');
    clearTimeout(timer);
  }

  private failure(what: string): Violation {
    const logTail = readFileSync(this.logFile, 'utf8').split('\n').slice(-10);
    return new Violation('no-restart', `${this.args.join(' ')} ${what}.`, logTail);
  }
}
