import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { LLMock } from '@copilotkit/aimock';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { bash } from '../../src/scripted/model.ts';
import { chatEvents, chunk } from '../support/openai-model.ts';
import { scratch } from '../support/scratch.ts';
import { runClaude } from './claude.ts';
import { events, PASSING_FAULTS, PROVIDERS, refuse, setUp, streaming, unfinished, zai } from './harness.ts';

/** A task of three steps, in which a repeated call shows in `log`. */
function editTask() {
  const cwd = scratch({ 'a.txt': 'old\n' });
  const file_path = path.join(cwd, 'a.txt');
  const replies = [
    [{ name: 'Read', input: { file_path } }, bash('echo once >> log')],
    { name: 'Edit', input: { file_path, old_string: 'old', new_string: 'néw 😀' } },
    'Edited.',
  ];
  async function complete(context) {
    const run = await runClaude(context, cwd);
    expect(run).toMatchObject({ is_error: false, result: 'Edited.' });
    expect(readFileSync(file_path, 'utf8')).toBe('néw 😀\n');
    expect(readFileSync(path.join(cwd, 'log'), 'utf8')).toBe('once\n');
    expect(JSON.stringify(run.events)).not.toMatch(/Broken text|echo broken/);
    expect(run.calls).toHaveLength(3);
    expect(context.lease.failure).toBeUndefined();
    return run;
  }
  return { replies, complete };
}

const OVERFLOWS = {
  glm: (response) => refuse(response, 400, zai(1261)),
  nim: (response) => refuse(response, 400, { error: { message: 'max_tokens must be at least 1, got -512.' } }),
};

async function compacts(provider, overflow) {
  const task = editTask();
  let step = 0;
  let compacted = false;
  let overflows = 0;
  const script = ({ prompt }, response) => {
    if (step < 2 || compacted) return task.replies[step++];
    compacted = prompt.includes('<summary>');
    if (compacted) return '<summary>The file is edited.</summary>';
    overflows++;
    overflow(response);
  };
  const run = await task.complete(await setUp({ provider, script }));
  expect(run.events.map((event) => event.subtype)).toContain('compact_boundary');
  expect(overflows).toBe(1);
}

describe.each(PROVIDERS)('the real claude on %s', (provider) => {
  test.each(Object.keys(PASSING_FAULTS))('completes an edit with %s at every step', async (name) => {
    const task = editTask();
    const script = ({ count, step }, response) =>
      count % 2 ? PASSING_FAULTS[name](response, provider) : task.replies[step];
    const env = /stall|no answer/.test(name) ? { GSA_STALL_TIMEOUT: '0.4' } : {};
    const context = await setUp({ provider, script, env });
    await task.complete(context);
    expect(context.requests).toHaveLength(6);
    expect(context.lease.usage).toMatchObject({ input: 300, output: 60, steps: 3 });
  });

  test('compacts on an overflow and goes on', () => compacts(provider, OVERFLOWS[provider]));

  test('adds no retries of its own to a stream that always breaks', async () => {
    const script = (_, response) => PASSING_FAULTS['a stream that ends early'](response, provider);
    const context = await setUp({ provider, script, env: { GSA_MAX_RETRIES: '2' } });
    expect(await runClaude(context)).toMatchObject({ is_error: true, calls: [] });
    expect(context.requests).toHaveLength(3);
    expect(context.lease.failure.reason).toBe('provider');
  });

  test.each([
    ['auth', 401, {}],
    ['quota', 429, zai(1308)],
    ['provider', 400, zai(1211)],
  ])('stops after one request for %s', async (reason, status, body) => {
    const script = (_, response) => refuse(response, status, body);
    const context = await setUp({ provider, script, env: { GSA_NIM_MODEL: 'only/model' } });
    expect(await runClaude(context)).toMatchObject({ is_error: true });
    expect(context.requests).toHaveLength(1);
    expect(context.lease.failure.reason).toBe(reason);
  });

  test('falls back in the middle of a run', async () => {
    const task = editTask();
    const other = provider === 'glm' ? 'nim' : 'glm';
    const context = await setUp({
      provider,
      env: { GSA_FALLBACK: other },
      [provider]: ({ step }, response) => (step < 1 ? task.replies[step] : refuse(response, 402)),
      [other]: ({ step }) => task.replies[step],
    });
    await task.complete(context);
    expect(context.seen[other].map(({ step, body }) => ({ step, model: body.model }))).toEqual(
      [1, 2].map((step) => ({ step, model: other === 'glm' ? 'glm-5.3' : 'first/model' })),
    );
    expect(context.seen[other][0].results).toEqual([expect.any(String), expect.any(String)]);
  });

  test('stops at the step ceiling', async () => {
    const context = await setUp({ provider, script: () => bash('true'), route: { maxSteps: 2 } });
    expect(await runClaude(context)).toMatchObject({ is_error: true });
    expect(context.requests).toHaveLength(2);
    expect(context.lease.failure.reason).toBe('max_steps');
  });

  test('completes an edit against aimock', async () => {
    const task = editTask();
    const mock = new LLMock({ port: 0, chunkSize: 3 });
    for (const [turnIndex, reply] of task.replies.entries()) {
      const toolCalls = [reply].flat().map(({ name, input }) => ({ name, arguments: JSON.stringify(input) }));
      const response = typeof reply === 'string' ? { content: reply } : { toolCalls };
      mock.addFixture({ match: { turnIndex }, response: { ...response, reasoning: 'Let me think.' } });
    }
    await mock.start();
    onTestFinished(() => mock.stop());
    mock.nextRequestError(503);
    const context = await setUp({ provider, env: { GSA_BASE_URL: mock.url, GSA_NIM_BASE_URL: mock.url } });
    await task.complete(context);
    expect(context.lease.usage.steps).toBe(3);
    expect((await context.ask({ stream: false })).content.filter((block) => block.type === 'tool_use')).toHaveLength(2);
  });
});

describe('the real claude', () => {
  test('compacts when GLM reports an overflow as the stop reason of a reply', () =>
    compacts('glm', (response) => {
      const stop = { type: 'message_delta', delta: { stop_reason: 'model_context_window_exceeded' } };
      streaming(response).end(unfinished('glm') + events(stop, { type: 'message_stop' }));
    }));

  test('may drop the beta features that GLM rejects', async () => {
    const task = editTask();
    const script = ({ body, step }, response) =>
      body.context_management ? refuse(response, 400, zai(1210)) : task.replies[step];
    await task.complete(await setUp({ script }));
  });

  test('takes a reply that comes after a long wait filled with pings', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => vi.useRealTimers());
    const task = editTask();
    const script = ({ step }) => {
      vi.advanceTimersByTime(10 * 60_000);
      return task.replies[step];
    };
    await task.complete(await setUp({ script }));
  });

  test('completes an edit on a server with every quirk', async () => {
    const task = editTask();
    const [[read, append], edit] = task.replies;
    const fragments = (call) =>
      [...JSON.stringify(call.input)].map((piece, at) =>
        chunk({ tool_calls: [{ function: { name: at ? undefined : call.name, arguments: piece } }] }),
      );
    const tags = Object.entries(edit.input).map(([key, value]) => `<parameter=${key}>\n${value}\n</parameter>`);
    const replies = [
      [chunk({ reasoning_content: 'Hm' }), ...fragments(read), ...fragments(append)],
      [
        chunk({
          content: `<think>Hm</think><tool_call><function=Edit>${tags.join('')}</function></tool_call>`,
        }),
      ],
      [chunk({ content: '' })],
      [chunk({ content: 'Hm' }), chunk({ content: '</think>\nEdited.<|im_end|>' })],
    ];
    const script = ({ body }, response) => {
      if (body.model === 'first/model') return refuse(response, 410, { detail: 'It has reached its end of life' });
      if (body.max_tokens > 4096) return refuse(response, 400, { message: 'max_tokens must be at most 4096' });
      if (body.stream_options) return refuse(response, 422, { detail: [{ loc: ['stream_options'], msg: 'Extra' }] });
      if (/\$schema|additionalProperties|exclusiveMinimum/.test(JSON.stringify(body.tools)))
        return refuse(response, 400);
      streaming(response).end(chatEvents(...replies.shift(), chunk({}, 'stop')));
    };
    const context = await setUp({ provider: 'nim', script });
    await task.complete(context);
    expect(context.requests).toHaveLength(7);
    expect(context.lease).toMatchObject({ model: 'second/model', switched: true });
    expect(context.lease.notes.join()).toMatch(/retired.*estimated/);
  });

  test('shows NIM an image that it read', async () => {
    const file_path = path.join(scratch(), 'dot.png');
    const png = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
    writeFileSync(file_path, png, 'base64');
    const script = ({ count }) => (count === 1 ? { name: 'Read', input: { file_path } } : 'A dot.');
    const context = await setUp({ provider: 'nim', script });
    expect(await runClaude(context, path.dirname(file_path))).toMatchObject({ result: 'A dot.' });
    expect(JSON.stringify(context.requests[1].body.messages.at(-1))).toContain('data:image/png;base64,');
  });
});
