import { type FSWatcher, mkdirSync, renameSync, rmSync, utimesSync, watch, writeFileSync } from 'node:fs';
import path from 'node:path';
import { debug, logFailure } from '../common/debug.ts';
import { attempt, namesIn, statOf } from '../common/files.ts';

/** The processes that share a session root. */
export interface Owners {
  self: string;
  /** `undefined` for one in another container or machine. */
  isRunning(owner: string): boolean | undefined;
}

/** A request that waits for its turn, or has it. Tickets sort in order of arrival. */
export interface Place {
  ticket: string;
  state: 'waits' | 'holds';
}

/** A death sends no event, and some file systems send none at all. */
const POLL_MS = 200;
const HEARTBEAT_MS = 2000;
/** A process that is suspended, or whose death cannot be seen, loses its places after this long. */
const SILENCE_MS = 20_000;
const ABANDONED_MS = 3_600_000;

/** The time is set outright, as a mounted folder may run on another clock. */
function touch(file: string): void {
  writeFileSync(file, '', { mode: 0o600 });
  utimesSync(file, new Date(), new Date());
}

/**
 * Shows this process's places to the others, as empty files named `<ticket>.<owner>.<state>`, and reads theirs.
 * If the folder cannot be written, the process merely queues alone.
 */
export class Line {
  readonly #own = new Map<string, string>();
  /** Looking a process up can cost a `ps`, so an answer serves until the next poll. */
  readonly #running = new Map<string, boolean | undefined>();
  #timer: NodeJS.Timeout | undefined;
  #watcher: FSWatcher | undefined;
  #beatAt = 0;

  constructor(
    private readonly folder: string,
    private readonly owners: Owners,
    /** Called whenever the others' places may have changed, while this process has any. */
    private readonly onChange: () => void,
  ) {}

  show({ ticket, state }: Place): void {
    const before = this.#own.get(ticket);
    const file = path.join(this.folder, `${ticket}.${this.owners.self}.${state}`);
    this.#own.set(ticket, file);
    this.#timer ??= setInterval(() => this.#poll(), POLL_MS).unref();
    try {
      if (before) renameSync(before, file);
      else touch(file);
    } catch {
      this.#create(file);
    }
  }

  leave(ticket: string): void {
    attempt(() => rmSync(this.#own.get(ticket) ?? ''));
    this.#own.delete(ticket);
    if (this.#own.size > 0) return;
    clearInterval(this.#timer);
    this.#watcher?.close();
    this.#timer = this.#watcher = undefined;
    this.#running.clear();
  }

  /** The places of other live processes. Those of dead ones are removed. */
  others(): Place[] {
    const places = namesIn(this.folder).flatMap((name): Place[] => {
      const [ticket = '', owner = '', state] = name.split('.');
      if ((state !== 'waits' && state !== 'holds') || this.#own.has(ticket)) return [];
      return this.#isLive(path.join(this.folder, name), owner) ? [{ ticket, state }] : [];
    });
    if (places.length > 0 && this.#own.size > 0) {
      this.#watcher ??= attempt(() =>
        watch(this.folder, { persistent: false }, this.onChange).on('error', logFailure('watching the queue')),
      );
    }
    return places;
  }

  #isLive(file: string, owner: string): boolean {
    if (!this.#running.has(owner))
      this.#running.set(
        owner,
        attempt(() => this.owners.isRunning(owner)),
      );
    // A file that has just gone may only have changed its state, so it still counts.
    const silence = Date.now() - (statOf(file)?.mtimeMs ?? Date.now());
    const isDead = this.#running.get(owner) === false || silence > ABANDONED_MS;
    if (isDead) attempt(() => rmSync(file));
    return !isDead && silence < SILENCE_MS;
  }

  #create(file: string): void {
    try {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      touch(file);
    } catch (error) {
      debug('joining the shared queue', error);
    }
  }

  #poll(): void {
    this.#running.clear();
    if (Math.abs(Date.now() - this.#beatAt) >= HEARTBEAT_MS) {
      this.#beatAt = Date.now();
      for (const file of this.#own.values()) this.#create(file);
    }
    this.onChange();
  }
}
