import { readdirSync, utimesSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { requestsPerMinute } from '../../src/relay/provider.ts';
import { RequestQueue } from '../../src/relay/queue.ts';
import { loadSettings } from '../../src/settings/settings.ts';
import { scratch } from '../support/scratch.ts';
import { ALONE, refuse, setUp, zai } from './harness.ts';

// The pause before a retry ends at once, unless a test holds it open.
vi.mock('node:timers/promises', async (original) => ({ ...(await original()), setTimeout: vi.fn(async () => {}) }));

/** Records each time that a request joins a provider's queue. */
function watchQueue() {
  const joined = vi.spyOn(RequestQueue.prototype, 'take');
  onTestFinished(() => joined.mockRestore());
  return joined;
}

test.each([
  { early: ['b', 'c', 'd'], late: [] },
  { early: ['b'], late: ['c', 'd'] },
])(
  'four agents share an endpoint that takes one request at a time, when $early collide with the first',
  async ({ early, late }) => {
    // With the date held still, the queue never tries to widen again.
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => vi.useRealTimers());
    const joined = watchQueue();
    let finishFirst;
    let busy = true;
    const colliding = [];
    const served = [];
    const script = ({ prompt, count }, response) => {
      if (count > 1 && busy) return void colliding.push(response);
      served.push(prompt);
      return count > 1 ? 'Done.' : new Promise((resolve) => (finishFirst = resolve));
    };
    const { ask, open } = await setUp({ script, env: { GSA_MAX_CONCURRENT: '4', GSA_MAX_RETRIES: '0' } });
    const agent = async (token) => {
      const lease = open(token);
      for (let step = 0; step < 5; step++) await ask({ messages: [{ role: 'user', content: token }] }, { token });
      return lease.usage.steps;
    };

    const agents = [agent('a')];
    await expect.poll(() => served).toEqual(['a']);
    agents.push(...early.map(agent));
    await expect.poll(() => colliding).toHaveLength(early.length);
    for (const response of colliding) refuse(response, 429, zai(1302));
    await expect.poll(() => joined, { message: 'the refused queue again' }).toHaveBeenCalledTimes(1 + 2 * early.length);
    agents.push(...late.map(agent));
    await expect.poll(() => joined).toHaveBeenCalledTimes(4 + early.length);
    expect(colliding, 'nothing more is sent while the first is served').toHaveLength(early.length);
    busy = false;
    finishFirst('Done.');

    for (const steps of await Promise.all(agents)) expect(steps).toBe(5);
    expect(served.slice(0, 4).sort(), 'all get a turn before any gets a second').toEqual(['a', 'b', 'c', 'd']);
  },
);

test('Retry-After is honoured', async () => {
  const joined = watchQueue();
  let wake;
  sleep.mockClear().mockReturnValueOnce(new Promise((resolve) => (wake = resolve)));
  const script = ({ count }, response) => (count > 1 ? 'Done.' : refuse(response, 503, {}, { 'retry-after': '30' }));
  const answer = (await setUp({ script })).ask();
  await expect.poll(() => sleep).toHaveBeenCalledWith(30_000, undefined, expect.anything());
  expect(joined).toHaveBeenCalledTimes(1);
  wake();
  expect((await answer).text).toBe('Done.');
});

test('a run that waited long says so', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => vi.useRealTimers());
  let release;
  const script = ({ count }) => (count > 1 ? 'Done.' : new Promise((resolve) => (release = resolve)));
  const { ask, lease, open, requests } = await setUp({ script });
  const joined = watchQueue();
  const second = open('second');
  const first = ask();
  await expect.poll(() => requests).toHaveLength(1);
  const waiting = ask({}, { token: 'second' });
  await expect.poll(() => joined).toHaveBeenCalledTimes(2);
  expect(second.isWaiting).toBe(true);
  expect(lease.isWaiting).toBe(false);
  vi.advanceTimersByTime(60_000);
  release('Done.');
  await Promise.all([first, waiting]);
  expect(lease.notes).toEqual([]);
  expect(second.notes).toEqual([expect.stringMatching(/Waited .* in the queue/)]);
});

async function inTurn(queue, ticket, task) {
  const slot = await queue.take(ticket, new AbortController().signal);
  try {
    return await task(slot);
  } finally {
    slot[Symbol.dispose]();
  }
}

test('queues on one folder serve in order of arrival, past a waiter that gave up', async () => {
  const folder = scratch();
  const queues = [1, 2, 3].map(() => new RequestQueue(folder, ALONE, 1));
  const first = await queues[0].take(queues[0].ticket(), new AbortController().signal);
  const abort = new AbortController();
  const abandoned = queues[1].take(queues[1].ticket(), abort.signal).catch(() => 'gave up');
  const served = [];
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  const turns = [2, 2, 0, 1, 0, 2].map((which, arrival) => {
    vi.advanceTimersByTime(1);
    return inTurn(queues[which], queues[which].ticket(), () => served.push(arrival));
  });
  abort.abort();
  expect(await abandoned).toBe('gave up');
  expect(served).toEqual([]);
  first[Symbol.dispose]();
  await Promise.all(turns);
  expect(served).toEqual([0, 1, 2, 3, 4, 5]);
  expect(readdirSync(folder)).toEqual([]);
});

test('a holder that cannot be looked up keeps its place until it falls silent', async () => {
  const folder = scratch();
  const theirs = path.join(folder, '0.elsewhere.holds');
  writeFileSync(theirs, '');
  const queue = new RequestQueue(folder, { self: 'here', isRunning: () => undefined }, 1);
  const onWait = vi.fn();
  const taken = queue.take(queue.ticket(), new AbortController().signal, onWait);
  expect(onWait).toHaveBeenCalled();
  utimesSync(theirs, new Date(), new Date(Date.now() - 30_000));
  (await taken)[Symbol.dispose]();
});

describe('on a simulated clock', () => {
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  function simulate() {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
  }

  /** Runs agents of one-second calls, in two processes, against an endpoint that takes `capacity()` at once. */
  async function load(widest, starts, steps, capacity) {
    const folder = scratch();
    const queues = [1, 2].map(() => new RequestQueue(folder, ALONE, widest));
    const seen = { active: 0, widths: [], refusals: 0 };
    const call = async (slot) => {
      if (seen.active >= capacity()) {
        seen.refusals++;
        await pause(5);
        slot.refused();
        return false;
      }
      seen.widths.push(++seen.active);
      await pause(1000);
      seen.active--;
      slot.succeeded();
      return true;
    };
    const agents = starts.map(async (start, at) => {
      const queue = queues[at % 2];
      await pause(start);
      for (let step = 0; step < steps; step++) {
        const ticket = queue.ticket();
        while (!(await inTurn(queue, ticket, call)));
      }
    });
    await vi.runAllTimersAsync();
    await Promise.all(agents);
    return seen;
  }

  test('every call is served, within the limit and with few refusals', async () => {
    simulate();
    const width = fc.integer({ min: 1, max: 6 });
    const property = fc.asyncProperty(
      width,
      width,
      fc.array(fc.nat(3000), { maxLength: 8 }),
      async (ours, theirs, starts) => {
        const { widths, refusals } = await load(ours, starts, 5, () => theirs);
        expect(widths).toHaveLength(starts.length * 5);
        expect(Math.max(...widths)).toBeLessThanOrEqual(ours);
        expect(refusals).toBeLessThanOrEqual(ours + 2);
      },
    );
    await fc.assert(property, { seed: 4, numRuns: 15 });
  });

  test('the queue widens again, and tries less and less often while that fails', async () => {
    simulate();
    const eased = Date.now() + 2000;
    const recovered = await load(4, [0, 0, 0, 0], 40, () => (Date.now() < eased ? 1 : 4));
    expect(Math.max(...recovered.widths.slice(0, 10))).toBe(1);
    expect(Math.max(...recovered.widths)).toBe(4);
    expect((await load(4, [0, 0, 0, 0], 80, () => 1)).refusals).toBeLessThanOrEqual(8);
  });

  test('Retry-After holds back everyone, and the rate is kept', async () => {
    simulate();
    const queue = new RequestQueue(scratch(), ALONE, 4, 40);
    let started = 0;
    await inTurn(queue, queue.ticket(), async (slot) => slot.refused(5000));
    for (let call = 0; call < 50; call++) inTurn(queue, queue.ticket(), async () => started++);
    const startedAfter = async (ms) => {
      await vi.advanceTimersByTimeAsync(ms);
      return started;
    };
    expect(await startedAfter(4900), 'during Retry-After').toBe(0);
    expect(await startedAfter(400), 'just after it').toBe(39);
    expect(await startedAfter(54_000), 'late in the first minute').toBe(39);
    expect(await startedAfter(7000), 'in the second minute').toBe(50);
  });
});

test('only hosted NIM has a rate', () => {
  const rate = (env) => requestsPerMinute(loadSettings(env, '/').providers.nim);
  expect(rate({})).toBe(40);
  expect(rate({ GSA_NIM_BASE_URL: 'http://localhost:8000' })).toBeUndefined();
});
