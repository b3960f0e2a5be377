import { expect, onTestFinished, test } from 'vitest';
import { PROVIDER_TOOL, refuse, send, zai } from '../relay/replies.ts';
import { startOpenAiModel } from '../support/openai-model.ts';
import { edit, KEY, obedient, plan, product, read, say, world } from '../support/product.ts';

const NIM_KEY = 'nvapi-dummy-7Hq2Zr9Vn4Jt6Xw1';

async function nim(script = obedient) {
  const requests = [];
  const model = await startOpenAiModel((request, response) => {
    requests.push(request);
    return script(request, response);
  });
  onTestFinished(model.close);
  return { requests, env: { NVIDIA_API_KEY: NIM_KEY, GSA_NIM_BASE_URL: model.url } };
}

const spent = (response) =>
  refuse(response, 429, {
    error: { code: '1308', message: 'Usage limit reached for 5 hour. Your limit will reset at 2099-01-01 08:00:00' },
  });

test('with only an NVIDIA key, a retired model is passed over and the result names the one used', async () => {
  const { env, requests } = await nim((request, response) =>
    request.body.model.startsWith('z-ai') ? refuse(response, 410, { status: 410, title: 'Gone' }) : obedient(request),
  );
  const p = await product({ files: { a: 'old' }, env: { ...env, GLM_API_KEY: undefined } });
  const run = await p.run(plan(read('a'), edit('a', 'old', 'new'), say('Edited.')), { verification: 'grep -q new a' });
  expect(run).toMatchObject({
    state: 'completed',
    result: 'Edited.',
    model: 'nvidia/nemotron-3.5-super-vl-120b-a12b',
    usage: { steps: 3 },
  });
  expect(run.usage.cost_usd).toBeUndefined();
  expect(requests[0].headers.authorization).toBe(`Bearer ${NIM_KEY}`);
  expect(p.requests).toEqual([]);
  expect((await p.next(run, plan('touch b'))).changed_files).toEqual(['b']);
});

test('a bad key fails the run after one request, and is not echoed', async () => {
  const p = await product({
    script: (_, response) => refuse(response, 401, { error: { code: '1000', message: `Bad key ${KEY}` } }),
  });
  const run = await p.run('Do it.');
  expect(run).toMatchObject({ state: 'failed', finish_reason: 'auth', error: expect.stringContaining('GLM_API_KEY') });
  expect(p.requests).toHaveLength(1);
  expect(run.result).toBeUndefined();
  expect(run.next).not.toContain('glm_continue');
  expect(JSON.stringify(run) + p.stored()).not.toContain(KEY);
});

test('a spent quota is remembered across servers until the key changes, and no code goes to the other provider', async () => {
  const other = await nim();
  const p = await product({
    env: other.env,
    script: (request, response) => (request.headers.authorization.includes(KEY) ? spent(response) : 'Done.'),
  });
  const failed = { state: 'failed', finish_reason: 'quota', error: expect.stringContaining('2099-01-01') };
  expect(await p.run('Do it.')).toMatchObject(failed);

  const next = await p.serve();
  expect(await next.run('Do it.')).toMatchObject(failed);
  expect((await next.call('glm_list')).setup.warnings.join()).toContain('2099-01-01');
  expect(p.requests.length).toBe(1);
  expect(other.requests.length).toBe(0);
  expect((await (await p.serve({ env: { GLM_API_KEY: 'another-dummy-key-123' } })).run('Do it.')).state).toBe(
    'completed',
  );
});

test('with GSA_FALLBACK a run goes on from the step that it had reached, and says so', async () => {
  const { env } = await nim();
  const p = await product({
    env: { ...env, GSA_FALLBACK: 'nim' },
    script: (request, response) => (request.step ? spent(response) : obedient(request)),
  });
  const run = await p.run(plan('echo 1 >> a', 'echo 2 >> a'));
  expect(run).toMatchObject({ state: 'completed', model: 'z-ai/glm-5.3-flash', usage: { steps: 3 } });
  expect(p.text('a')).toBe('1\n2\n');
  expect(run.notes.join()).toMatch(/nim/i);
});

test('the token budget stops a run', async () => {
  const p = await product({ env: { GSA_TOKEN_BUDGET: '200' } });
  expect(await p.run(plan('touch a', 'touch b', 'touch c'))).toMatchObject({
    state: 'failed',
    finish_reason: 'token_budget',
    usage: { input: 200, output: 40 },
  });
});

test('cancelling aborts the model request in flight', async () => {
  let aborted = false;
  const p = await product({
    script: (_, response) =>
      void response.on('close', () => {
        aborted = true;
      }),
  });
  const { agent_id } = await p.start('Do it.');
  await expect.poll(() => p.requests.length).toBe(1);
  expect((await p.call('glm_cancel', { agent_id })).state).toBe('cancelled');
  await expect.poll(() => aborted).toBe(true);
});

test('a tool that the provider runs itself is no breach, and `next` suits the fault', async () => {
  const replies = {
    READ: (response) => send(response, 'glm', { before: PROVIDER_TOOL, text: 'The answer.' }),
    OVERLOAD: (response) => refuse(response, 529, zai(1305)),
    OVERFLOW: (response) => refuse(response, 400, zai(1261, 'Prompt of 9 tokens is over 8')),
  };
  let reply;
  const p = await product({ script: (_, response) => reply(response), env: { GSA_MAX_RETRIES: '0' } });
  const after = (name) => {
    reply = replies[name];
    return p.run('Go.');
  };
  expect(await after('READ')).toMatchObject({ state: 'completed', result: 'The answer.' });
  expect(await after('OVERLOAD')).toMatchObject({
    finish_reason: 'provider',
    next: expect.stringContaining('glm_continue'),
  });
  expect(await after('OVERFLOW')).toMatchObject({
    error: expect.stringMatching(/9 tokens is over 8.*GSA_CONTEXT_TOKENS/),
    next: expect.not.stringContaining('glm_continue'),
  });
});

test('servers share one queue, show the wait, and go on in order when the holder is killed', async () => {
  const w = await world({ script: ({ prompt }) => (prompt.includes('HOLD') ? undefined : 'Done.') });
  const [holder, ...others] = await Promise.all([w.serve(), w.serve(), w.serve()]);
  await holder.start('HOLD');
  await expect.poll(() => w.requests.length).toBe(1);
  const runs = [];
  for (const [at, server] of others.entries()) {
    const run = await server.start(`WAITER ${at}`);
    const activity = async () => (await server.wait(run, { wait_seconds: 0 })).last_activity;
    await expect.poll(activity).toBe('Waiting for provider glm, in the queue');
    runs.push(run);
  }
  expect(w.requests).toHaveLength(1);

  process.kill(holder.pid, 'SIGKILL');
  for (const [at, server] of others.entries()) expect((await server.wait(runs[at])).state).toBe('completed');
  expect(w.requests.map(({ prompt }) => /HOLD|WAITER \d/.exec(prompt)[0])).toEqual(['HOLD', 'WAITER 0', 'WAITER 1']);
});
