import { expect, onTestFinished, test } from 'vitest';
import { jobs } from '../../bench/jobs.ts';
import { Lab } from '../../bench/lab.ts';

test("each of the benchmark's jobs takes one call and a short reply", { timeout: 240_000 }, async () => {
  const lab = new Lab();
  onTestFinished(() => lab.close());
  expect(await jobs(lab)).toMatchObject(Array(6).fill({ met: true }));
});
