import { constants } from 'node:os';
import { emitKeypressEvents, type Key } from 'node:readline';
import ansi from 'ansi-escapes';
import { createLogUpdate } from 'log-update';
import { attempt } from '../../common/files.ts';
import type { Size } from './view.ts';

/** A terminal that takes a character for wider than we do then cuts one line, and does not push down the rest. */
const WRAPPING = { off: '\x1b[?7l', on: '\x1b[?7h' };
/** Raw mode turns these into plain keys. */
const SIGNAL_KEYS: Record<string, NodeJS.Signals> = { '\x03': 'SIGINT', '\x1a': 'SIGTSTP', '\x1c': 'SIGQUIT' };
/** How long a lone Esc waits to turn out as the start of an arrow key. */
const ESCAPE_MS = 50;

/** The whole terminal, which is given back as it was however the process ends, and while it is suspended. */
export class Screen implements Disposable {
  readonly #update = createLogUpdate(process.stdout, { showCursor: true });
  #frame?: string;
  #isOpen = false;

  constructor(onKey: (name: string) => void, onCleared: () => void) {
    const { stdin, stdout } = process;
    const startAfresh = () => {
      if (!this.#isOpen) return;
      this.#clear();
      onCleared();
    };
    const hangUp = () => process.kill(process.pid, 'SIGHUP');
    emitKeypressEvents(stdin, { escapeCodeTimeout: ESCAPE_MS } as never);
    stdin.on('end', hangUp).on('error', hangUp);
    stdin.on('keypress', (_, { name = '', sequence = '', ctrl, meta }: Key) => {
      const signal = SIGNAL_KEYS[sequence];
      // Ctrl-Z is for the whole job, which may include a launcher such as npx.
      if (signal) process.kill(signal === 'SIGTSTP' ? 0 : process.pid, signal);
      else if (ctrl && name === 'l') startAfresh();
      else if (this.#isOpen && !ctrl && (!meta || name === 'escape')) onKey(name);
    });
    stdout.on('resize', startAfresh);
    process.on('exit', () => this[Symbol.dispose]());
    process.on('SIGQUIT', () => process.exit(128 + constants.signals.SIGQUIT));
    process.on('SIGTSTP', () => {
      this[Symbol.dispose]();
      process.kill(process.pid, 'SIGSTOP');
      this.#open();
      // The size may have changed meanwhile.
      process.kill(process.pid, 'SIGWINCH');
      onCleared();
    });
    this.#open();
  }

  /** Without the last column and row, where writing makes a terminal wrap or scroll. */
  get size(): Size {
    const { columns, rows } = process.stdout;
    return { width: Math.max(1, (columns || 80) - 1), height: Math.max(1, (rows || 24) - 1) };
  }

  show(lines: string[]): void {
    // log-update loses its place when the changed part of a frame ends with an empty line.
    const frame = `${lines.map((line) => line || ' ').join('\n')}\n`;
    if (this.#isOpen && frame !== this.#frame) this.#update(frame);
    this.#frame = frame;
  }

  [Symbol.dispose](): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    // The terminal may be gone.
    attempt(() => process.stdout.write(WRAPPING.on + ansi.cursorShow + ansi.exitAlternativeScreen));
    attempt(() => process.stdin.setRawMode(false));
  }

  #open(): void {
    this.#isOpen = true;
    process.stdin.setRawMode(true);
    process.stdout.write(ansi.enterAlternativeScreen + ansi.cursorHide + WRAPPING.off);
    this.#clear();
  }

  #clear(): void {
    this.#update.done();
    this.#frame = undefined;
    process.stdout.write(ansi.cursorTo(0, 0) + ansi.eraseDown);
  }
}
