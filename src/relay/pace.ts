import * as z from 'zod';
import { debug } from '../common/debug.ts';
import { replaceFile, textOf } from '../common/files.ts';
import { tryJson } from '../common/text.ts';
import { LONGEST_WAIT_MS } from './faults.ts';

const MINUTE = 60_000;
const FIRST_CALM_MS = 10_000;
const LONGEST_CALM_MS = 5 * MINUTE;
/** What a refusal taught is forgotten once nothing has changed for this long. */
const MEMORY_MS = 30 * MINUTE;

const State = z.object({
  /** Absent while the provider has refused nothing. */
  width: z.number().min(1).optional(),
  changedAt: z.number().default(0),
  calmMs: z.number().default(FIRST_CALM_MS),
  justWidened: z.boolean().default(false),
  pausedUntil: z.number().default(0),
  /** When the last minute's requests began. */
  starts: z.array(z.number()).default([]),
});
type State = z.infer<typeof State>;

/**
 * How many requests a provider turns out to take, and how often. Processes share it through one file without a lock:
 * a lost update costs one more refusal at worst.
 */
export class Pace {
  #state = State.parse({});

  constructor(
    private readonly file: string,
    private readonly widest: number,
    private readonly perMinute = Number.POSITIVE_INFINITY,
  ) {}

  /** How many requests may be in flight, and how many more may start just now. */
  allowance(): { width: number; starts: number } {
    const { pausedUntil, starts } = this.#read();
    const pause = pausedUntil - Date.now();
    return { width: this.#width, starts: pause > 0 && pause <= LONGEST_WAIT_MS ? 0 : this.perMinute - starts.length };
  }

  started(): void {
    if (Number.isFinite(this.perMinute)) this.#save({ starts: [...this.#read().starts, Date.now()] });
  }

  /** The provider refused a request while it had `others` in flight. */
  narrow(others: number, retryAfterMs = 0): void {
    const { justWidened, calmMs, pausedUntil } = this.#read();
    this.#save({
      width: Math.max(1, Math.min(others, this.#width)),
      // Refusals count against an account, so each failed try at a wider queue puts the next one further off.
      calmMs: justWidened ? Math.min(calmMs * 2, LONGEST_CALM_MS) : calmMs,
      justWidened: false,
      changedAt: Date.now(),
      pausedUntil: Math.max(pausedUntil, Date.now() + retryAfterMs),
    });
  }

  widen(): void {
    if (this.#state.width === undefined) return;
    const { width, changedAt, calmMs, justWidened } = this.#read();
    if (width === undefined || Date.now() - changedAt < calmMs) return;
    const isNarrow = width < this.widest;
    this.#save({
      width: isNarrow ? width + 1 : undefined,
      calmMs: justWidened ? FIRST_CALM_MS : calmMs,
      justWidened: isNarrow,
      changedAt: Date.now(),
    });
  }

  get #width(): number {
    const { width = this.widest, changedAt } = this.#state;
    return Math.abs(Date.now() - changedAt) < MEMORY_MS ? Math.min(width, this.widest) : this.widest;
  }

  #read(): State {
    const text = textOf(this.file);
    const state = (text && State.safeParse(tryJson(text)).data) || this.#state;
    this.#state = { ...state, starts: state.starts.filter((time) => Math.abs(Date.now() - time) < MINUTE) };
    return this.#state;
  }

  #save(change: Partial<State>): void {
    this.#state = { ...this.#state, ...change };
    try {
      replaceFile(this.file, JSON.stringify(this.#state));
    } catch (error) {
      debug(`saving ${this.file}`, error);
    }
  }
}
