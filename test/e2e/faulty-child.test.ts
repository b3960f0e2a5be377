import path from 'node:path';
import { expect, test } from 'vitest';
import { hasProc, plan, product, ROOT } from '../support/product.ts';

const GSA_CLAUDE_BIN = path.join(ROOT, 'test/fixtures/faulty-claude.js');
const crashed = (error) => ({ state: 'failed', finish_reason: 'crashed', error: expect.stringMatching(error) });

test.each([
  ['stall', { state: 'failed', finish_reason: 'timeout' }],
  ['junk', { state: 'completed' }],
  ['enormous', { state: 'completed' }],
  ['enormousResult', crashed(/over 32 MB/)],
  ['daemon', crashed(/code 3.*out of luck/)],
  ['undying', { state: 'completed' }],
  ['unguarded', crashed(/without the guard's consent \(Bash: touch a\).*gsa doctor/)],
])('a child with the fault "%s" neither hangs the run nor outlives the server', async (fault, ending) => {
  const p = await product({
    env: { GSA_CLAUDE_BIN, GSA_SANDBOX: 'off', GSA_RUN_TIMEOUT: fault === 'stall' ? '1' : '40' },
  });
  expect(await p.run(fault)).toMatchObject(ending);
  await p.close();
  if (hasProc) await expect.poll(p.processes).toEqual([]);
});

test.each(['auto', 'off'])(
  'a daemon that holds the pipes of verification is ended (sandbox %s)',
  async (GSA_SANDBOX) => {
    const p = await product({ env: { GSA_SANDBOX } });
    expect((await p.run(plan('touch a'), { verification: '(sleep 6004 &); cat; echo done' })).state).toBe('completed');
    if (hasProc) await expect.poll(() => p.processes().filter(({ command }) => command === 'sleep 6004')).toEqual([]);
  },
);
