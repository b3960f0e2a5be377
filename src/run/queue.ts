import PQueue from 'p-queue';

/** Admits runs in order, a limited number at a time. */
export class RunQueue {
  readonly #queue: PQueue;

  constructor(limit: number) {
    this.#queue = new PQueue({ concurrency: limit });
  }

  /** Waits for a place, and gives the function that leaves it. Rejects if `signal` aborts first. */
  admit(signal: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      // p-queue would also free the place of a run that is aborted while inside, before its child is gone.
      const waiting = new AbortController();
      const giveUp = () => waiting.abort(signal.reason);
      signal.addEventListener('abort', giveUp, { once: true });
      const inside = () =>
        new Promise<void>((leave) => {
          signal.removeEventListener('abort', giveUp);
          resolve(leave);
        });
      this.#queue.add(inside, { signal: waiting.signal }).catch(reject);
    });
  }
}
