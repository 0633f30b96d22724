import { isatty } from 'node:tty';
import { deferred } from '../../core/control/index.js';
import { exit } from '../exit.js';
import { EXIT } from '../output/exit-status.js';

const LOOK_MS = 500;
/** A terminal's program may send its SIGHUP before it closes the terminal, or after. */
const TOGETHER_MS = 3000;

/** Tells the SIGHUP of a terminal that is closed from one that asks for a reload. */
function onHangUp(stop: () => void, reload: () => void): void {
  const terminals = [0, 1, 2].filter(isatty);
  let closedAt = Infinity;
  let signalledAt = -Infinity;
  const isClosing = (): boolean => {
    if (!terminals.every(isatty)) closedAt = Math.min(closedAt, Date.now());
    return Math.abs(closedAt - signalledAt) < TOGETHER_MS;
  };
  const look = (): void => {
    if (isClosing()) stop();
  };
  if (terminals.length > 0) setInterval(look, LOOK_MS).unref();
  process.on('SIGHUP', () => {
    signalledAt = Date.now();
    if (isClosing()) stop();
    else reload();
  });
}

/** Resolves at the first signal to stop. Further ones end the process at once, which loses no task. */
export function stopSignal(reload: () => void): Promise<void> {
  const received = deferred();
  let count = 0;
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.on(signal, () => {
      // Under `npm start` one Ctrl-C arrives twice: from the terminal, and passed on by npm.
      if (++count > 2) exit(EXIT.failed);
      received.resolve();
    });
  }
  onHangUp(received.resolve, reload);
  return received.promise;
}
