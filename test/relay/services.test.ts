// The real `claude` against what Z.ai, NIM and other servers are reported to do.
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { bash } from '../../src/scripted/model.ts';
import { scratch } from '../support/scratch.ts';
import { runClaude, startClaude } from './claude.ts';
import { PROVIDERS, serve, setUp } from './harness.ts';
import { events, MARKUPS, PROVIDER_TOOL, RETRIED, refuse, send, streaming, zai } from './replies.ts';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
const ONE_MODEL = { GSA_NIM_MODEL: 'only/model' };
const DONE = { is_error: false, result: 'Done.' };

const rejection = (response, message, status = 400) => refuse(response, status, { error: { message } });

/** The ids of the calls and of the results in a request, on either protocol. */
function idsIn({ messages }) {
  const blocks = messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const calls = [...blocks.filter(({ type }) => type === 'tool_use'), ...messages.flatMap((m) => m.tool_calls ?? [])];
  return {
    calls: calls.map(({ id }) => id),
    results: [...blocks, ...messages].flatMap((each) => each.tool_use_id ?? each.tool_call_id ?? []),
  };
}

describe.each(PROVIDERS)('on %s', (provider) => {
  test('each passing fault is asked again, and nothing of it is kept', async () => {
    let pending;
    const script = (_, response) => {
      const fault = pending;
      pending = undefined;
      return fault ? fault(response, provider) : 'Done.';
    };
    const context = await setUp({ provider, script, env: ONE_MODEL });
    const child = startClaude(context);
    for (const [name, fault] of Object.entries(RETRIED)) {
      pending = fault;
      const turn = await child.turn('Go.');
      expect(turn, name).toMatchObject(DONE);
      expect(JSON.stringify(turn.events), name).not.toContain('Broken text');
    }
    expect(context.requests).toHaveLength(2 * Object.keys(RETRIED).length);
  });

  test('each lasting fault is reported with its fix', async () => {
    const problem = (status, detail) => [status, { status, title: 'Error', detail }];
    const wrapped = {
      message: 'Provider returned error',
      metadata: { raw: '{"error":{"message":"top_k is unknown"}}' },
    };
    const rows = [
      { reply: [401, zai(1000)], reason: 'auth', says: /API_KEY/ },
      { reply: problem(401, 'Authorization header missing'), reason: 'auth', says: /API_KEY/ },
      { reply: problem(403, 'Authorization failed'), reason: 'auth', says: /API_KEY/ },
      { reply: [429, zai(1315)], reason: 'auth', says: /API_KEY/ },
      { reply: [429, zai(1113)], reason: 'quota', says: /no balance/ },
      { reply: [429, zai(1308, 'Resets at 2099-01-01 08:00:00')], reason: 'quota', says: /2099-01-01 00:00:00 UTC/ },
      { reply: [429, { error: { code: '1310', message: 'Weekly limit' } }], reason: 'quota', says: /quota is spent/ },
      { reply: [429, zai(1309)], reason: 'quota', says: /expired/ },
      { reply: [429, zai(1313)], reason: 'quota', says: /Waiting does not lift this. Ask Z.ai/ },
      { reply: [400, zai(1211)], says: /has no model/ },
      { reply: [403, zai(1220)], says: /has no model .* this account can call/ },
      { reply: [429, zai(1311)], says: /has no model/ },
      { reply: problem(404, "Function 'f': Not found for account 'a'"), says: /has no model/ },
      { reply: problem(410, 'The model has reached its end of life'), says: /has no model/ },
      { reply: [400, zai(1301)], says: /content filter/ },
      { reply: [403, { error: { code: 403, message: 'It requires moderation' } }], says: /content filter/ },
      { reply: [200, { code: 500, msg: '404 NOT_FOUND' }], says: /no endpoint at this path.*BASE_URL/ },
      { reply: [422, { error: { code: 422, ...wrapped } }], says: /top_k is unknown/ },
    ];
    let row;
    const context = await setUp({ provider, script: (_, response) => refuse(response, ...row.reply), env: ONE_MODEL });
    const child = startClaude(context);
    for (row of rows) {
      context.forget();
      const lease = context.open('token');
      expect((await child.turn('Go.')).is_error).toBe(true);
      expect(lease.failure).toEqual({ reason: row.reason ?? 'provider', message: expect.stringMatching(row.says) });
    }
    expect(context.requests).toHaveLength(rows.length);
  });

  test('a reply that is always cut short is reported, and a server that gives no finish reason is believed', async () => {
    let finish = 'network_error';
    const context = await setUp({
      provider,
      script: (_, response) => send(response, provider, { text: 'Done.', finish }),
    });
    const child = startClaude(context);
    expect((await child.turn('Go.')).is_error).toBe(true);
    expect(context.lease.failure.message).toContain('network_error');

    finish = null;
    context.open('token');
    context.requests.length = 0;
    for (const prompt of ['Go.', 'Again.']) expect(await child.turn(prompt)).toMatchObject(DONE);
    expect(context.requests).toHaveLength(3);
  });

  test('a call in any markup is run, and markup that is quoted or only named is an answer', async () => {
    const written = Object.values(MARKUPS).map((markup, at) => `Now this. ${markup(`echo ${at} >> log`)}`);
    const answer = `It parses <tool_call> tags, as in:\n\`\`\`\n${MARKUPS.GLM('echo quoted >> log')}\n\`\`\``;
    const cwd = scratch();
    const context = await setUp({ provider, script: ({ count }) => written[count - 1] ?? answer });
    expect(await runClaude(context, cwd)).toMatchObject({ is_error: false, result: answer });
    expect(readFileSync(path.join(cwd, 'log'), 'utf8')).toBe('0\n1\n2\n3\n4\n5\n');
    expect(JSON.stringify(context.requests.at(-1).body.messages)).not.toMatch(/DSML|▁|arg_key|section/);
  });

  test.each(['functions.Bash:0', 'call_0'])('the id %s on every turn goes back as it came', async (id) => {
    const script = ({ step }, response) =>
      step < 3 ? send(response, provider, { call: bash(`echo ${step}`), id }) : 'Done.';
    const context = await setUp({ provider, script });
    const run = await runClaude(context);
    expect(run).toMatchObject(DONE);
    expect(new Set(run.events.flatMap(({ request }) => request?.tool_use_id ?? [])).size).toBe(3);
    expect(idsIn(context.requests.at(-1).body)).toEqual({ calls: [id, id, id], results: [id, id, id] });
    expect(context.requests.at(-1).results).toEqual(['0', '1', '2']);
  });

  test("Mistral's template gets short ids and alternating roles, also after steering and a failed turn", async () => {
    let child;
    const speaks = ({ role, content, tool_calls }) =>
      role !== 'tool' && !tool_calls && (typeof content === 'string' || content.some(({ type }) => type === 'text'));
    const script = ({ body }, response) => {
      const { calls } = idsIn(body);
      const roles = body.messages
        .filter(speaks)
        .map(({ role }) => role)
        .join(' ');
      if (calls.some((id) => !/^[a-z0-9]{9}$/i.test(id))) {
        return rejection(response, 'Tool call IDs should be alphanumeric strings with length 9!', 500);
      }
      if (/user user|assistant assistant/.test(roles))
        return rejection(response, 'conversation roles must alternate', 500);
      if (calls.length === 0) child.steer('STEERED');
      return calls.length < 2 ? send(response, provider, { call: bash('true'), id: 'x'.repeat(32) }) : 'Done.';
    };
    const context = await setUp({ provider, script, route: { maxSteps: 2 } });
    child = startClaude(context);
    expect((await child.turn('Go.')).is_error).toBe(true);
    expect(context.lease.failure.reason).toBe('max_steps');
    context.open('token');
    expect(await child.turn('CONTINUED')).toMatchObject(DONE);
    const { body } = context.requests.at(-1);
    expect(JSON.stringify(body)).toMatch(/STEERED.*CONTINUED/);
    expect(idsIn(body).results).toEqual(idsIn(body).calls);
  });

  test.each([
    { status: 400, body: zai(1210, 'Invalid parameter') },
    { status: 404, body: { error: { code: 404, message: 'No endpoints found that support image input' } } },
  ])('a picture refused with $status is left out, in later runs too', async ({ status, body }) => {
    const cwd = scratch();
    const file_path = path.join(cwd, 'dot.png');
    writeFileSync(file_path, PNG, 'base64');
    const script = ({ body: sent, count }, response) => {
      if (/"type":"image/.test(JSON.stringify(sent))) return refuse(response, status, body);
      return count === 1 ? { name: 'Read', input: { file_path } } : 'Done.';
    };
    const context = await setUp({ provider, script });
    const child = startClaude(context, cwd);
    expect(await child.turn('Look.')).toMatchObject(DONE);
    expect(context.requests.at(-1).results.join()).toContain('left out');
    expect(context.lease).toMatchObject({ switched: false, notes: [expect.stringContaining('cannot read images')] });
    context.open('token');
    expect(await child.turn('Again.')).toMatchObject(DONE);
  });

  test('a small window gets a huge result trimmed, and one that nothing fits is reported with its figures', async () => {
    let most = 16_000;
    const overflow = 'request (29058 tokens) exceeds the available context size (16384 tokens)';
    const script = ({ body, step }, response) =>
      JSON.stringify(body).length > most
        ? rejection(response, overflow)
        : ([bash('seq 5500'), bash('true')][step] ?? 'Done.');
    const context = await setUp({ provider, script, env: { GSA_CONTEXT_TOKENS: '16384' } });
    const child = startClaude(context);
    const run = await child.turn('Count.');
    expect(run).toMatchObject(DONE);
    expect(run.events.map(({ subtype }) => subtype)).not.toContain('compact_boundary');
    expect(context.requests.at(-1).results[0]).toMatch(/^1\n2\n.*left out.*5500$/s);
    expect(context.lease.notes).toEqual([expect.stringContaining('trimmed')]);

    most = 0;
    expect((await child.turn('More.')).is_error).toBe(true);
    expect(context.lease.failure.message).toMatch(/29058.*16384.*GSA_CONTEXT_TOKENS/);
  });

  test('reasoning that uses up the output limit is asked again, and then reported', async () => {
    let cuts = 1;
    const finish = provider === 'nim' ? 'length' : 'max_tokens';
    const script = (_, response) => (cuts-- > 0 ? send(response, provider, { reasoning: 'Hm', finish }) : 'Done.');
    const context = await setUp({ provider, script, env: { GSA_MAX_OUTPUT_TOKENS: '20', GSA_EFFORT: 'low' } });
    const child = startClaude(context);
    expect(await child.turn('Go.')).toMatchObject(DONE);
    expect(context.lease.failure).toBeUndefined();
    const effort = provider === 'nim' ? { reasoning_effort: 'low' } : { output_config: { effort: 'low' } };
    expect(context.requests[0].body).toMatchObject({ max_tokens: 20, ...effort });

    cuts = 100;
    await child.turn('Again.');
    expect(context.lease.failure.message).toMatch(/20 tokens of 20 on reasoning.*GSA_MAX_OUTPUT_TOKENS.*GSA_EFFORT/);
  });

  test('pings are no progress, and do not hold the slot', async () => {
    let progress = 0;
    const script = ({ count }, response) => {
      if (count > 1) return 'Done.';
      streaming(response);
      const pings = setInterval(() => response.write(`: alive\n\n${events({ type: 'ping' })}`), 20);
      response.on('close', () => clearInterval(pings));
    };
    const route = { onProgress: () => progress++ };
    const context = await setUp({ provider, script, route, env: { GSA_STALL_TIMEOUT: '1.5' } });
    expect(await runClaude(context)).toMatchObject(DONE);
    expect(progress).toBe(1);
  });

  test('an overload of minutes is ridden out', async () => {
    const waits = [];
    const script = ({ count }, response) => (count > 20 ? 'Done.' : refuse(response, 529, zai(1305)));
    const route = { onWait: (line) => waits.push({ line, isWaiting: context.lease.isWaiting }) };
    const context = await setUp({ provider, script, route, env: ONE_MODEL });
    expect(await runClaude(context)).toMatchObject(DONE);
    expect(waits.slice(-2)).toEqual([
      { line: expect.stringMatching(/^Waiting for provider.*retry 20.*1305/), isWaiting: true },
      { line: '', isWaiting: false },
    ]);
  });
});

test("Z.ai's own tool blocks go to the child, and a rejected parameter is reported", async () => {
  const script = ({ count }, response) =>
    count === 1
      ? send(response, 'glm', { before: PROVIDER_TOOL, call: bash('true'), id: 'a' })
      : count === 2
        ? 'Done.'
        : refuse(response, 400, zai(1214, 'Bad parameter'));
  const context = await setUp({ script });
  const child = startClaude(context);
  const turn = await child.turn('Go.');
  expect(turn).toMatchObject({ ...DONE, calls: [{ command: 'true' }] });
  expect(turn.events.flatMap(({ message }) => message?.content ?? []).slice(0, 2)).toMatchObject(PROVIDER_TOOL);
  expect((await child.turn('Again.')).is_error).toBe(true);
  expect(context.lease.failure.message).toContain('code 1214');
});

test('an index that is used again, and arguments that are given twice, lose nothing', async () => {
  const call = (command) => [
    { type: 'content_block_start', index: 0, content_block: { type: 'tool_use', id: 'same', ...bash(command) } },
    {
      type: 'content_block_delta',
      index: 0,
      delta: { type: 'input_json_delta', partial_json: JSON.stringify({ command }) },
    },
    { type: 'content_block_stop', index: 0 },
  ];
  const stop = { type: 'message_delta', delta: { stop_reason: 'tool_use' } };
  const script = ({ step }, response) =>
    step ? 'Done.' : void streaming(response).end(events(...call('echo 1'), ...call('echo 2'), stop));
  const context = await setUp({ script });
  expect(await runClaude(context)).toMatchObject(DONE);
  expect(context.requests[1].results.toSorted()).toEqual(['1', '2']);
});

describe('on a chat server', () => {
  const toolTurns = ({ messages }) => messages.filter((message) => message.tool_calls);
  const work = ({ step }, response) =>
    step < 3
      ? send(response, 'nim', { reasoning: step === 1 ? undefined : `Why ${step}`, call: bash('true') })
      : 'Done.';

  test('reasoning goes back on every tool turn where it must', async () => {
    const script = (request, response) =>
      toolTurns(request.body).every((turn) => turn.reasoning_content)
        ? work(request, response)
        : rejection(response, 'The `reasoning_content` in the thinking mode must be passed back to the API.');
    const context = await setUp({ provider: 'nim', script });
    expect(await runClaude(context)).toMatchObject(DONE);
    expect(toolTurns(context.requests.at(-1).body).map((turn) => turn.reasoning_content)).toEqual([
      'Why 0',
      ' ',
      'Why 2',
    ]);
  });

  test.each(["property 'reasoning_content' is unsupported", 'Bad request'])(
    'reasoning stops after "%s"',
    async (said) => {
      const script = (request, response) =>
        toolTurns(request.body).some((turn) => turn.reasoning_content)
          ? rejection(response, said)
          : work(request, response);
      const context = await setUp({ provider: 'nim', script });
      expect(await runClaude(context)).toMatchObject(DONE);
      expect(context.requests).toHaveLength(5);
    },
  );

  test('its reasoning does not reach GLM after a fallback', async () => {
    const nim = (request, response) => (request.step ? refuse(response, 402) : work(request, response));
    const context = await setUp({ provider: 'nim', nim, env: { GSA_FALLBACK: 'glm' } });
    expect(await runClaude(context)).toMatchObject(DONE);
    expect(JSON.stringify(context.seen.glm[0].body)).not.toContain('Why 0');
  });

  test('a busy model gives way, and is asked again when the others are busy too', async () => {
    const script = ({ count }, response) => (count < 3 ? RETRIED['NIM 503'](response) : 'Done.');
    const context = await setUp({ provider: 'nim', script });
    expect(await runClaude(context)).toMatchObject(DONE);
    expect(context.requests.map(({ body }) => body.model)).toEqual(['first/model', 'second/model', 'first/model']);
    expect(context.lease.notes).toEqual([expect.stringContaining('second/model was busy')]);
  });

  test('a 202 is polled until the reply is ready', async () => {
    const seen = [];
    const url = await serve(({ method, url, headers }, response) => {
      seen.push(`${method} ${url} ${headers.authorization?.split(' ')[0]}`);
      if (seen.length < 3) response.writeHead(202, { 'NVCF-REQID': 'r-1' }).end();
      else refuse(response, 200, { choices: [{ message: { content: 'Done.' }, finish_reason: 'stop' }] });
    });
    expect(await runClaude(await setUp({ provider: 'nim', env: { GSA_NIM_BASE_URL: `${url}/v1` } }))).toMatchObject(
      DONE,
    );
    expect(seen).toEqual([
      'POST /v1/chat/completions Bearer',
      'GET /v1/status/r-1 Bearer',
      'GET /v1/status/r-1 Bearer',
    ]);
  });

  test('when every model is retired, those on offer are named', async () => {
    const data = ['first/model', 'second/model', 'new/model', 'z-ai/glm-5.3-flash', 'bad\u001b[2J'].map((id) => ({
      id,
    }));
    const url = await serve(({ url }, response) =>
      url === '/v1/models' ? refuse(response, 200, { data }) : refuse(response, 410),
    );
    const context = await setUp({ provider: 'nim', env: { GSA_NIM_BASE_URL: url } });
    await runClaude(context);
    expect(context.lease.failure.message).toMatch(/GSA_NIM_MODEL\. It lists z-ai\/glm-5.3-flash, new\/model\.$/);
  });
});

test.each([
  { model: 'glm-5.4', env: {}, window: 1_000_000, output: 128_000 },
  { model: 'glm-5.3[1m]', env: { GSA_CONTEXT_TOKENS: '120000' }, window: 120_000, output: 30_000 },
])('the child works with the window of $model under $env', async ({ model, env, window, output }) => {
  const context = await setUp({ env: { GSA_MODEL: model, ...env } });
  expect(Object.values((await runClaude(context)).modelUsage)).toMatchObject([{ contextWindow: window }]);
  expect(context.requests[0].body.max_tokens).toBe(output);
  expect(context.lease.usage.cost_usd).toBe(0.000228);
});
