const TICK_MS = 100;
/** A longer gap between two ticks means that the machine slept, or that this process was stopped. */
const LONGEST_TICK_MS = 1000;

export interface AwakeTimer extends Disposable {
  readonly elapsedMs: number;
}

/** Calls `onExpiry` after `limitMs`, not counting time asleep or time in which `isPaused`. */
export function awakeTimer(limitMs: number, onExpiry: () => void, isPaused = () => false): AwakeTimer {
  let last = performance.now();
  const timer = { elapsedMs: 0, [Symbol.dispose]: () => clearInterval(interval) };
  const interval = setInterval(
    () => {
      const now = performance.now();
      if (!isPaused()) timer.elapsedMs += now - last > LONGEST_TICK_MS ? TICK_MS : now - last;
      last = now;
      if (timer.elapsedMs < limitMs) return;
      clearInterval(interval);
      onExpiry();
    },
    Math.min(TICK_MS, limitMs),
  );
  return timer;
}
