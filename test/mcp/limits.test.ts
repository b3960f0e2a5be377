import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { ListRootsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LIMITS } from '../../src/agents/limits.ts';
import { limitMessages } from '../../src/mcp/message-limit.ts';
import { hasProc, holdUntil, plan, product, world } from '../support/product.ts';
import { modernHost, replyIn } from './wire.ts';

test('a longer wait than the host allows ends in time, with the run id', async () => {
  const p = await product({
    env: { GSA_MAX_WAIT: undefined, MCP_TOOL_TIMEOUT: '500' },
    client: { name: 'claude-code' },
  });
  const run = await p.run(plan(holdUntil('go')), { wait_seconds: 3600 });
  expect(run).toMatchObject({ state: 'working', next: 'glm_await' });
  expect(await p.wait(run)).toMatchObject({ run_id: run.run_id, state: 'working' });
});

test("the time that the host took to name its roots counts against the call's limit", async () => {
  const h = modernHost(await world(), { capabilities: { roots: {} }, env: { GSA_MAX_WAIT: '1' } });
  const args = { task: plan(holdUntil('go')), verification: 'true', wait_seconds: 50 };
  const { requestState } = await h.send('glm_delegate', args);
  await sleep(1100);
  const result = await h.send('glm_delegate', args, { requestState, _meta: { progressToken: 1 } });
  expect(replyIn(result).state).toBe('working');
  // A call that waits at all begins by sending progress.
  expect(h.received.filter(({ method }) => method === 'notifications/progress')).toEqual([]);
});

test('an oversized message fails alone, in bounded memory, and the largest task passes', async () => {
  const p = await product({ client: { capabilities: { roots: {} } } });
  p.client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: 'x'.repeat(20e6) }] }));
  const run = await p.start(plan(holdUntil('go')));
  await p.reached('go');

  await expect(p.start('x'.repeat(40e6))).rejects.toThrow(/-32600.*too large.*16777216 bytes.*in a file/);
  await expect(p.start('x', { files: Array(2e6).fill({}) })).rejects.toThrow(/too large.*100000 values/);
  if (hasProc) {
    const peakKb = Number(readFileSync(`/proc/${p.pid}/status`, 'utf8').match(/VmHWM:\s+(\d+)/)[1]);
    expect(peakKb).toBeLessThan(200 * 1024);
  }
  p.open('go');
  expect((await p.wait(run)).state).toBe('completed');

  const escaped = (length) => '\u0001'.repeat(length);
  const files = Array(LIMITS.files).fill('f'.repeat(4096));
  const largest = { verification: escaped(LIMITS.verification), files, workspace: p.workspace, model: '--help' };
  await expect(p.start(escaped(LIMITS.task), largest)).rejects.toThrow(/not a model name/);
});

test('an endless path is refused at once, in a short reply', async () => {
  const p = await product();
  const { agent_id } = await p.run('Nothing.');
  for (const long of ['a/'.repeat(2000), 'a'.repeat(5e6)]) {
    const refusal = /^.{0,200}over 4096 characters or 100 folders deep/;
    for (const args of [{ workspace: long }, { files: ['fine', long] }, { base: long }])
      await expect(p.start('x', args)).rejects.toThrow(refusal);
    await expect(p.call('glm_list', { workspace: long })).rejects.toThrow(refusal);
    const diff = p.call('glm_changes', { action: 'diff', agent_ids: [agent_id], paths: [long] });
    await expect(diff).rejects.toThrow(refusal);
  }
});

test('a malformed request is refused under its id, and the next is served', async () => {
  const h = modernHost(await world());
  const malformed = h.send('glm_list', {}, { _meta: { progressToken: null } });
  await expect(malformed).rejects.toMatchObject({ code: -32600, message: expect.stringContaining('progressToken') });
  expect(replyIn(await h.send('glm_list')).setup.ready).toBe(true);
});

test('however the stream is cut, a message passes whole or is dropped under its own id', async () => {
  const value = fc.oneof(fc.jsonValue(), fc.string({ unit: fc.constantFrom(...'"\\{}[],é😀'), size: 'xlarge' }));
  const message = fc
    .record({ id: fc.oneof(fc.integer(), fc.string({ unit: 'binary' })), value, isIdLast: fc.boolean() })
    .map(({ id, value, isIdLast }) => {
      const rest = { params: { id: 'inner', value }, extra: value };
      return { id, line: `${JSON.stringify(isIdLast ? { ...rest, id } : { id, ...rest })}\r\n` };
    });
  const property = fc.asyncProperty(fc.array(message), fc.integer({ min: 1, max: 300 }), async (messages, step) => {
    const bytes = Buffer.from(messages.map(({ line }) => line).join(''));
    const chunks = Array.from({ length: Math.ceil(bytes.length / step) }, (_, n) =>
      bytes.subarray(n * step, (n + 1) * step),
    );
    const dropped = [];
    const limiter = limitMessages({ bytes: 150, values: Infinity }, (_, outline) => dropped.push(outline.id));
    const passed = await text(Readable.from(chunks).pipe(limiter));
    const fits = ({ line }) => Buffer.byteLength(line) <= 150;
    expect(passed).toBe(
      messages
        .filter(fits)
        .map(({ line }) => line)
        .join(''),
    );
    expect(dropped).toEqual(messages.filter((each) => !fits(each)).map(({ id }) => id));
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
