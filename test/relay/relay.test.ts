import { once } from 'node:events';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { childModelEnv } from '../../src/relay/relay.ts';
import { addUsage, noUsage } from '../../src/relay/usage.ts';
import { bash } from '../../src/scripted/model.ts';
import { loadSettings } from '../../src/settings/settings.ts';
import { events, KEYS, PROVIDERS, REQUEST, refuse, setUp, streaming, unfinished } from './harness.ts';

describe.each(PROVIDERS)('on %s', (provider) => {
  test.each([true, false])('swaps the token for the key and meters the reply (stream: %s)', async (stream) => {
    const onProgress = vi.fn();
    const { ask, lease, requests } = await setUp({ provider, script: () => bash('ls'), route: { onProgress } });
    expect(await ask({ stream }, { headers: { 'x-api-key': 'token' } })).toMatchObject({
      content: [{ type: 'tool_use', name: 'Bash', input: { command: 'ls' } }],
      stop_reason: 'tool_use',
      usage: { input_tokens: 100, output_tokens: 20 },
    });
    expect(requests[0].headers.authorization).toBe(`Bearer ${KEYS[provider]}`);
    expect(requests[0].headers['x-api-key']).toBeUndefined();
    expect(lease.usage).toMatchObject({ input: 100, output: 20, steps: 1 });
    expect(lease.usage.cost_usd).toBe(provider === 'glm' ? 0.000228 : undefined);
    expect(lease.byModel).toEqual({ [provider === 'glm' ? 'glm-5.3' : 'first/model']: lease.usage });
    expect(lease).toMatchObject({ switched: false, notes: [] });
    expect(lease.tokensPerSecond).toBeGreaterThan(0);
    expect(onProgress).toHaveBeenCalled();
  });

  test('passes text on before the reply ends, but closes no block', async () => {
    const { post } = await setUp({
      provider,
      script: (_, response) => void streaming(response).write(unfinished(provider)),
    });
    let received = '';
    for await (const piece of (await post()).body.pipeThrough(new TextDecoderStream())) {
      received += piece;
      if (received.includes(provider === 'glm' ? 'echo broken' : 'Broken text')) break;
    }
    expect(received).toContain('Broken text');
    expect(received).not.toContain('content_block_stop');
  });

  test('redacts the request', async () => {
    const { ask, requests } = await setUp({ provider, route: { redact: (text) => text.replaceAll('hunter2', '[é]') } });
    await ask({ messages: [{ role: 'user', content: 'It is hunter2' }] });
    expect(requests[0].prompt).toBe('It is [é]');
  });

  test.each(['', '/', '/v1', '/v1/'])('takes a base URL that ends in "%s"', async (ending) => {
    const { start, models, requests } = await setUp({ provider });
    const url = new URL(models[provider].url).origin + ending;
    await (await start({ GSA_BASE_URL: url, GSA_NIM_BASE_URL: url })).ask();
    expect(requests[0].url).toBe(provider === 'glm' ? '/v1/messages' : '/v1/chat/completions');
  });

  test('keeps its connection to the provider', async () => {
    const ports = new Set();
    const script = (_, response) => ports.add(response.socket.remotePort) && 'Done.';
    const { ask } = await setUp({ provider, script, env: { GSA_MAX_CONCURRENT: '1' } });
    for (let step = 0; step < 3; step++) await ask();
    expect(ports.size).toBe(1);
  });

  test('stops at the step ceiling, then grants one turn without tools', async () => {
    const { ask, lease, requests } = await setUp({ provider, script: () => bash('ls'), route: { maxSteps: 1 } });
    const tools = [{ name: 'Bash', input_schema: { type: 'object' } }];
    await ask({ tools });
    expect((await ask({ tools })).status).toBe(403);
    expect(lease.failure.reason).toBe('max_steps');

    lease.textOnly();
    expect(await ask({ tools })).toMatchObject({ content: [], stop_reason: 'end_turn' });
    expect(lease.failure).toBeUndefined();
    expect((await ask({ tools })).status).toBe(403);
    expect(requests.map(({ body }) => body.tools?.length)).toEqual([1, undefined]);
  });
});

test('GLM gets the headers, query and bytes of the child', async () => {
  const { ask, requests } = await setUp();
  const headers = { 'user-agent': 'claude-cli/2', 'anthropic-beta': 'a,b', 'x-app': 'cli' };
  const body = JSON.stringify(REQUEST, null, 4);
  await ask(body, { url: '/v1/messages?beta=true', headers });
  expect(requests[0].url).toBe('/v1/messages?beta=true');
  expect(requests[0].headers).toMatchObject({ ...headers, 'content-length': String(body.length) });
});

test('a token reaches only the model of its run and the Haiku slot', async () => {
  const { ask, lease, requests } = await setUp({ route: { model: 'glm-4.7[1m]' } });
  for (const model of ['glm-4.7', 'glm-5.3-flash', 'dearest']) await ask({ model });
  expect(requests.map(({ body }) => body.model)).toEqual(['glm-4.7', 'glm-5.3-flash', 'glm-4.7']);
  expect(Object.keys(lease.byModel)).toEqual(['glm-4.7', 'glm-5.3-flash']);
});

test('thinking passes through, and cached tokens are counted and priced', async () => {
  const usage = { input_tokens: 1000, output_tokens: 100, cache_read_input_tokens: 9000 };
  const reply = events(
    { type: 'message_start', message: { usage: { input_tokens: 0, output_tokens: 0 } } },
    { type: 'content_block_start', index: 0, content_block: { type: 'thinking', thinking: '' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'thinking_delta', thinking: 'Hm' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'signature_delta', signature: 'sig' } },
    { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage },
    { type: 'message_stop' },
  );
  // The stream is left open, as some gateways do.
  const { ask, lease } = await setUp({ script: (_, response) => void streaming(response).write(reply) });
  expect((await ask()).content).toEqual([{ type: 'thinking', thinking: 'Hm', signature: 'sig' }]);
  expect(lease.usage).toEqual({
    input: 1000,
    output: 100,
    cache_read: 9000,
    cache_write: 0,
    steps: 1,
    cost_usd: 0.00418,
  });
  expect((await ask()).status).toBe(200);
});

test('the token budget stops a run', async () => {
  const { ask, lease, requests } = await setUp({ env: { GSA_TOKEN_BUDGET: '200' } });
  for (let step = 0; step < 3; step++) await ask();
  expect(requests).toHaveLength(2);
  expect(lease.failure).toEqual({ reason: 'token_budget', message: expect.stringContaining('GSA_TOKEN_BUDGET') });
});

test('only an open token and the messages endpoint reach a provider', async () => {
  const { ask, lease, open, requests } = await setUp();
  expect((await ask({}, { token: 'other' })).status).toBe(401);
  for (const url of ['/v1/models', '/v1/messages/batches', '/']) expect((await ask({}, { url })).status).toBe(404);
  expect((await ask({}, { method: 'PUT' })).status).toBe(404);
  expect((await ask('not json')).status).toBe(400);
  expect((await ask({}, { url: '/v1/messages/count_tokens?beta=true' })).input_tokens).toBeGreaterThan(0);
  lease.close();
  expect((await ask()).status).toBe(401);
  expect(requests).toEqual([]);

  const next = open('token');
  lease.close();
  expect((await ask()).status).toBe(200);
  expect(lease.usage.steps).toBe(0);
  expect(next.usage.steps).toBe(1);
});

test('a provider without a key is not called', async () => {
  const { ask, lease, requests } = await setUp({ env: { GLM_API_KEY: '' } });
  await ask();
  expect(lease.failure).toEqual({ reason: 'auth', message: expect.stringContaining('GLM_API_KEY') });
  expect(requests).toEqual([]);
});

test('a redirect is not followed', async () => {
  const glm = (_, response) => refuse(response, 307, {}, { location: `${models.nim.url}/chat/completions` });
  const { ask, lease, models, seen } = await setUp({ glm });
  await ask();
  expect(lease.failure.message).toContain('redirect');
  expect(seen.glm).toHaveLength(1);
  expect(seen.nim).toHaveLength(0);
});

test.each(['the lease closes', 'the child hangs up'])('requests are aborted when %s', async (how) => {
  let closed;
  const script = ({ count }, response) => {
    if (count > 1) return 'Done.';
    closed = once(response, 'close');
  };
  const { ask, lease, open, requests } = await setUp({ script });
  const abort = new AbortController();
  const asked = Promise.allSettled([1, 2].map(() => ask({}, { signal: abort.signal })));
  await expect.poll(() => requests).toHaveLength(1);
  if (how === 'the lease closes') lease.close();
  else abort.abort();
  await Promise.all([asked, closed]);
  expect(lease.failure).toBeUndefined();
  open('next');
  expect((await ask({}, { token: 'next' })).text).toBe('Done.');
  if (how === 'the lease closes') expect(requests).toHaveLength(2);
});

test.each([
  [3, 401],
  [5, 200],
])('after a wait of %s minutes, an error comes with status %s', async (minutes, status) => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => vi.useRealTimers());
  const script = (_, response) => {
    vi.advanceTimersByTime(minutes * 60_000);
    refuse(response, 401);
  };
  const answer = await (await setUp({ script })).ask();
  expect(answer).toMatchObject({ status, error: { type: 'authentication_error' } });
  expect(answer.raw.includes('event: ping')).toBe(status === 200);
});

test('a sum has a cost only if all its parts have', () => {
  const priced = { ...noUsage(), input: 5, steps: 1, cost_usd: 0.1 };
  expect(addUsage(noUsage(), priced)).toEqual(priced);
  expect(addUsage(priced, { ...priced, cost_usd: 0.2 })).toMatchObject({ input: 10, steps: 2, cost_usd: 0.3 });
  expect(addUsage(priced, { ...noUsage(), input: 1 })).not.toHaveProperty('cost_usd');
  expect(addUsage(noUsage(), noUsage())).toEqual(noUsage());
});

test('a child is told its model and window', () => {
  const settings = loadSettings({ GSA_NIM_OPTIONS: '{"max_tokens":4096}' }, '/');
  expect(childModelEnv(settings, 'glm', 'glm-5.3')).toEqual(childModelEnv(settings, 'glm'));
  expect(childModelEnv(settings, 'glm')).toMatchObject({
    model: 'glm-5.3[1m]',
    env: { ANTHROPIC_DEFAULT_HAIKU_MODEL: 'glm-5.3-flash[1m]', CLAUDE_CODE_AUTO_COMPACT_WINDOW: '1000000' },
  });
  expect(childModelEnv(settings, 'glm', 'glm-4.7').env).not.toHaveProperty('CLAUDE_CODE_AUTO_COMPACT_WINDOW');
  expect(childModelEnv(settings, 'nim', 'a/b')).toMatchObject({
    model: 'a/b',
    env: { ANTHROPIC_DEFAULT_HAIKU_MODEL: 'a/b', CLAUDE_CODE_MAX_OUTPUT_TOKENS: '4096' },
  });
});
