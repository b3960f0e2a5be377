import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { awakeTimer } from '../../src/common/timer.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

test('time asleep and time paused do not count', () => {
  const expired = vi.fn();
  let isPaused = false;
  awakeTimer(5000, expired, () => isPaused);
  vi.advanceTimersByTime(2000);

  const now = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(() => now() + 3_600_000);
  vi.advanceTimersByTime(1000);
  isPaused = true;
  vi.advanceTimersByTime(60_000);
  isPaused = false;
  vi.advanceTimersByTime(1900);
  expect(expired).not.toHaveBeenCalled();

  vi.advanceTimersByTime(10_000);
  expect(expired).toHaveBeenCalledOnce();
});
