import { type Fault, LONGEST_WAIT_MS } from './faults.ts';

const GROWTH = 1.6;
/** In first pauses: 30 s, when the first is half a second. */
const LONGEST_PAUSE = 60;

/** The retries of one request. */
export class Retries {
  count = 0;
  /** Those for faults that are worth only a few. */
  #limited = 0;

  constructor(
    private readonly most: number,
    private readonly firstPauseMs: number,
  ) {}

  /** Spends a retry and gives the pause before it, or `undefined` if the fault is not to be retried. */
  pauseAfter({ kind, facts }: Fault): number | undefined {
    const { retryAfterMs = 0, mostRetries } = facts;
    if (kind !== 'busy' && kind !== 'transient' && mostRetries === undefined) return undefined;
    if (this.count >= this.most || retryAfterMs > LONGEST_WAIT_MS) return undefined;
    if (mostRetries !== undefined && this.#limited++ >= mostRetries) return undefined;
    const pause = this.firstPauseMs * Math.min(GROWTH ** this.count++, LONGEST_PAUSE);
    return Math.max(retryAfterMs, pause * (0.75 + Math.random() / 2));
  }
}
