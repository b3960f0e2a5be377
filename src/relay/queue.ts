import PQueue from 'p-queue';

const FIRST_CALM_MS = 10_000;
const LONGEST_CALM_MS = 5 * 60_000;

/** A turn at the provider. */
export interface Slot {
  succeeded(): void;
  /** Narrows the queue. Returns whether our own other requests explain the refusal, so that it is no failed try. */
  refused(retryAfterMs?: number): boolean;
}

/** One provider's requests, first come first served, as many at once as the provider turns out to take. */
export class RequestQueue {
  readonly #queue: PQueue;
  readonly #widest: number;
  #tickets = 0;
  #calmMs = FIRST_CALM_MS;
  #changedAt = 0;
  #justWidened = false;
  #pause: { until: number; timer: NodeJS.Timeout } | undefined;

  constructor(widest: number, perMinute?: number) {
    this.#widest = widest;
    const rate = perMinute ? { intervalCap: perMinute, interval: 60_000, strict: true } : {};
    this.#queue = new PQueue({ concurrency: widest, ...rate });
  }

  /** A place in line. A request that is tried again shows the same ticket, and so keeps its place. */
  ticket(): number {
    return this.#tickets++;
  }

  run<T>(ticket: number, signal: AbortSignal, task: (slot: Slot) => Promise<T>): Promise<T> {
    const start = () => {
      const startedBesideOthers = this.#queue.pending > 1;
      return task({
        succeeded: () => this.#widen(),
        refused: (retryAfterMs) => {
          if (retryAfterMs) this.#pauseFor(retryAfterMs);
          const others = this.#queue.pending - 1;
          this.#narrow(Math.max(1, Math.min(others, this.#queue.concurrency)));
          return startedBesideOthers || others > 0;
        },
      });
    };
    return this.#queue.add(start, { priority: -ticket, signal });
  }

  #narrow(width: number): void {
    // Refusals count against an account, so each failed try at a wider queue puts the next one further off.
    if (this.#justWidened) this.#calmMs = Math.min(this.#calmMs * 2, LONGEST_CALM_MS);
    this.#justWidened = false;
    this.#changedAt = Date.now();
    this.#queue.concurrency = width;
  }

  #widen(): void {
    if (Date.now() - this.#changedAt < this.#calmMs) return;
    if (this.#justWidened) this.#calmMs = FIRST_CALM_MS;
    this.#justWidened = this.#queue.concurrency < this.#widest;
    this.#changedAt = Date.now();
    if (this.#justWidened) this.#queue.concurrency++;
  }

  #pauseFor(ms: number): void {
    const until = Date.now() + ms;
    if (this.#pause && this.#pause.until >= until) return;
    clearTimeout(this.#pause?.timer);
    this.#queue.pause();
    this.#pause = { until, timer: setTimeout(() => this.#queue.start(), ms).unref() };
  }
}
