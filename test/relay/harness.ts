import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import path from 'node:path';
import { onTestFinished } from 'vitest';
import { startRelay } from '../../src/relay/relay.ts';
import { startScriptedModel } from '../../src/scripted/model.ts';
import { loadSettings } from '../../src/settings/settings.ts';
import { chatEvents, chunk, startOpenAiModel } from '../support/openai-model.ts';
import { scratch } from '../support/scratch.ts';
import { events, refuse, streaming, zai } from './replies.ts';

export { events, refuse, streaming, zai };

export const KEYS = { glm: 'glm-key-0123456789', nim: 'nvapi-key-0123456789' };
export const PROVIDERS = ['glm', 'nim'];
export const REQUEST = { model: 'glm-5.3', max_tokens: 32000, messages: [{ role: 'user', content: 'Go' }] };

export const ALONE = { self: 'this-process', isRunning: () => true };

/** A server on loopback that sees every path. Gives its address. */
export async function serve(listener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** A relay in front of two scripted providers, with one lease open on the token `token`. */
export async function setUp({ provider = 'glm', script, env = {}, route = {}, stateDir, ...scripts } = {}) {
  const seen = { glm: [], nim: [] };
  const recorded = (name) => (request, response) => {
    seen[name].push(request);
    return (scripts[name] ?? script ?? (() => 'Done.'))({ ...request, count: seen[name].length }, response);
  };
  const models = { glm: await startScriptedModel(recorded('glm')), nim: await startOpenAiModel(recorded('nim')) };
  onTestFinished(() => {
    for (const model of Object.values(models)) model.close();
  });
  const state = stateDir ?? path.join(scratch(), 'state');

  /** Another server, on the same providers and state folder. */
  async function start(more = {}) {
    const variables = {
      GLM_API_KEY: KEYS.glm,
      NVIDIA_API_KEY: KEYS.nim,
      GSA_BASE_URL: models.glm.url,
      GSA_NIM_BASE_URL: models.nim.url,
      GSA_NIM_MODEL: 'first/model,second/model',
      ...env,
      ...more,
    };
    const settings = loadSettings(variables, state);
    const relay = await startRelay(settings, state, ALONE, { backoffMs: 0.5 });
    onTestFinished(() => relay.close());
    const open = (token, own = {}) =>
      relay.open(token, { provider, maxSteps: 40, redact: (text) => text, ...route, ...own });
    const post = (body = {}, { token = 'token', url = '/v1/messages', headers, ...init } = {}) =>
      fetch(relay.url + url, {
        method: 'POST',
        headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers },
        body: typeof body === 'string' ? body : JSON.stringify({ ...REQUEST, stream: true, ...body }),
        ...init,
      });
    const ask = async (body, options) => answerOf(await post(body, options));
    return { relay, settings, open, post, ask, lease: open('token') };
  }
  const forget = () => rmSync(state, { recursive: true, force: true });
  return { ...(await start()), start, forget, seen, requests: seen[provider], models, stateDir: state, provider };
}

/** Folds events as Claude Code does: a block counts once it is closed. */
export function fold(events) {
  const open = [];
  const answer = { content: [] };
  for (const { type, index, content_block, delta, usage, error } of events) {
    if (type === 'content_block_start') open[index] = { block: content_block, added: {} };
    if (type === 'content_block_delta') {
      const { added } = open[index];
      for (const field of ['text', 'thinking', 'signature', 'partial_json']) {
        if (field in delta) added[field] = (added[field] ?? '') + delta[field];
      }
    }
    if (type === 'content_block_stop') {
      const { partial_json, ...added } = open[index].added;
      answer.content.push({ ...open[index].block, ...added, ...(partial_json && { input: JSON.parse(partial_json) }) });
    }
    if (type === 'message_delta') Object.assign(answer, delta, { usage });
    if (type === 'error') answer.error = error;
  }
  return answer;
}

export async function answerOf(response) {
  const raw = await response.text();
  const streamed = response.headers.get('content-type') === 'text/event-stream';
  const events = [...raw.matchAll(/^data: (.*)$/gm)].map(([, data]) => JSON.parse(data));
  const answer = streamed ? fold(events) : JSON.parse(raw);
  const text = answer.content?.map((block) => block.text ?? '').join('');
  return { ...answer, status: response.status, headers: response.headers, raw, text };
}

/** Most of a reply: some text and a whole tool call, neither of which may survive if the rest never comes. */
export function unfinished(provider, command = 'echo broken >> log') {
  const input = JSON.stringify({ command });
  if (provider === 'nim') {
    const call = { index: 0, id: 'broken', function: { name: 'Bash', arguments: input } };
    return chatEvents(chunk({ content: 'Broken text' }), chunk({ tool_calls: [call] }));
  }
  return events(
    { type: 'message_start', message: { usage: { input_tokens: 0, output_tokens: 0 } } },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'Broken text' } },
    { type: 'content_block_stop', index: 0 },
    {
      type: 'content_block_start',
      index: 1,
      content_block: { type: 'tool_use', id: 'broken', name: 'Bash', input: {} },
    },
    { type: 'content_block_delta', index: 1, delta: { type: 'input_json_delta', partial_json: input } },
    { type: 'content_block_stop', index: 1 },
  );
}

/** Faults that a retry must ride out. Each answers through `response` and returns nothing. */
export const PASSING_FAULTS = {
  overload: (response) => refuse(response, 529, zai(1305)),
  'a 500': (response) => void response.writeHead(500).end('<html>Oops</html>'),
  'a rate limit': (response) => refuse(response, 429, { status: 429, title: 'Too Many Requests' }),
  'a dropped connection': (response) => void response.destroy(),
  'no answer': () => {},
  'a stream that drops': (response, provider) =>
    void streaming(response).write(unfinished(provider), () => response.socket.end()),
  'a stream that stalls': (response, provider) => void streaming(response).write(unfinished(provider)),
  'a stream that ends early': (response, provider) => void streaming(response).end(unfinished(provider)),
  'an error in the stream': (response, provider) =>
    void streaming(response).end(unfinished(provider) + events({ type: 'error', error: { type: 'overloaded_error' } })),
};
