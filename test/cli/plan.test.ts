import { expect, onTestFinished, test, vi } from 'vitest';
import { PlanUsage } from '../../src/relay/plan-usage.ts';
import { serve } from '../relay/harness.ts';
import { refuse, send } from '../relay/replies.ts';
import { holdUntil, KEY, world } from '../support/product.ts';
import { scratch } from '../support/scratch.ts';

const limits = [
  { type: 'TOKENS_LIMIT', unit: 3, percentage: 41, nextResetTime: Date.parse('2099-01-01T05:00:00Z') },
  { type: 'TOKENS_LIMIT', unit: 6, percentage: 7 },
  { type: 'TIME_LIMIT', unit: 5, percentage: 99 },
  null,
];
const LINE = 'five-hour 41% used, resets at 2099-01-01 05:00:00 UTC; weekly 7% used';

/** A world whose provider answers a look-up only when the test says so. */
async function withPlan() {
  const lookUps = [];
  const url = await serve(({ url, headers }, response) => {
    if (url !== '/api/monitor/usage/quota/limit') send(response, 'glm', { text: 'ready' });
    else lookUps.push(() => refuse(response, 200, headers.authorization === KEY ? { data: { limits } } : {}));
  });
  const w = await world({ env: { GSA_BASE_URL: `${url}/api/anthropic` } });
  async function answer() {
    await expect.poll(() => lookUps).toHaveLength(1);
    lookUps[0]();
    const keyless = { env: w.environment({ GLM_API_KEY: undefined }) };
    await expect.poll(async () => (await w.gsa(['watch', '--once'], keyless)).stdout).toContain(LINE);
  }
  return { ...w, lookUps, answer };
}

test("glm_list waits for no look-up of the plan's use, and every process shows the stored answer", async () => {
  const w = await withPlan();
  const { call } = await w.serve();
  expect((await call('glm_list')).setup).not.toHaveProperty('plan');
  await w.answer();
  expect((await call('glm_list')).setup.plan).toEqual([
    { window: 'five-hour', used_percent: 41, resets_at: '2099-01-01 05:00:00 UTC' },
    { window: 'weekly', used_percent: 7 },
  ]);
  for (const args of [['usage'], ['list']]) expect((await w.gsa(args)).stdout).toContain(LINE);
  expect(w.lookUps).toHaveLength(1);
  expect((await w.gsa(['doctor', '--live'])).stdout).toContain(LINE);
});

test('usage returns before its look-up does', async () => {
  const w = await withPlan();
  expect(await w.gsa(['usage'])).toMatchObject({ exitCode: 0, stdout: expect.not.stringContaining('plan') });
  await w.answer();
});

test('a run refreshes the reading', async () => {
  const w = await withPlan();
  const running = w.gsa(['run', 'Say ready.', '--verify', holdUntil('go')]);
  await w.answer();
  w.open('go');
  expect((await running).stdout).toContain('(passed');
});

test("an old reading gives its time, a window that was reset is dropped, and another key's is not shown", async () => {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.parse('2099-01-01T04:00:00Z') });
  onTestFinished(() => vi.useRealTimers());
  const folder = scratch();
  const planOf = (key) =>
    new PlanUsage({ key, baseUrl: 'http://127.0.0.1' }, { lookUp: async () => ({ data: { limits } }) }, folder);
  await planOf('mine').refresh();
  vi.setSystemTime(Date.parse('2099-01-01T06:00:00Z'));
  expect(planOf('mine').read()).toEqual([{ window: 'weekly', used_percent: 7, as_of: '2099-01-01 04:00:00 UTC' }]);
  expect(planOf('other').read()).toBeUndefined();
});
