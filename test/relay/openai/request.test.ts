import { expect, test } from 'vitest';
import { refuse, setUp } from '../harness.ts';

const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } };
const text = (value) => ({ type: 'text', text: value });

test('a request is translated, with GSA_NIM_OPTIONS merged in', async () => {
  const env = { GSA_NIM_OPTIONS: '{"temperature":0.2,"max_tokens":50000,"reasoning_effort":"low"}' };
  const { ask, requests } = await setUp({ provider: 'nim', env });
  const properties = { default: { type: 'array', items: { type: 'integer', exclusiveMinimum: 0 } } };
  await ask({
    system: [text('x-anthropic-billing-header: cc_version=2'), text('One'), text('Two')],
    thinking: { type: 'adaptive' },
    temperature: 1,
    stop_sequences: ['END'],
    tool_choice: { type: 'any' },
    tools: [{ name: 'T', input_schema: { $schema: 'x', type: 'object', properties, additionalProperties: false } }],
    messages: [
      { role: 'user', content: 'Go' },
      {
        role: 'assistant',
        content: [
          { type: 'thinking', thinking: 'Hm', signature: 's' },
          text('Looking'),
          ...['a', 'b'].map((id) => ({ type: 'tool_use', id, name: 'T', input: { n: 1 } })),
        ],
      },
      {
        role: 'user',
        content: [
          { type: 'tool_result', tool_use_id: 'a', content: [image] },
          text('Also'),
          { type: 'tool_result', tool_use_id: 'b', content: 'Denied', is_error: true },
        ],
      },
    ],
  });
  const tool_calls = ['a', 'b'].map((id) => ({ id, type: 'function', function: { name: 'T', arguments: '{"n":1}' } }));
  const parameters = { type: 'object', properties: { default: { type: 'array', items: { type: 'integer' } } } };
  expect(requests[0].body).toEqual({
    model: 'first/model',
    max_tokens: 50000,
    temperature: 0.2,
    reasoning_effort: 'low',
    stop: ['END'],
    stream: true,
    stream_options: { include_usage: true },
    tool_choice: 'required',
    tools: [{ type: 'function', function: { name: 'T', parameters } }],
    messages: [
      { role: 'system', content: 'One\n\nTwo' },
      { role: 'user', content: 'Go' },
      { role: 'assistant', content: 'Looking', tool_calls },
      { role: 'tool', tool_call_id: 'a', content: 'The image follows.' },
      { role: 'tool', tool_call_id: 'b', content: 'Error: Denied' },
      {
        role: 'user',
        content: [{ type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } }, text('Also')],
      },
    ],
  });
});

test('an endpoint of your own is sent no key', async () => {
  const { ask, requests } = await setUp({ provider: 'nim', env: { NVIDIA_API_KEY: '' } });
  expect((await ask()).text).toBe('Done.');
  expect(requests[0].headers.authorization).toBeUndefined();
});

test.each([
  ['max_tokens: Input should be less than or equal to 5000', [16384, 5000, 5000]],
  ['max_tokens is too large', [16384, 8192, 4096, 4096]],
  [
    'The maximum context length is 8000 tokens. However, you requested 19384 tokens (3000 in the messages)',
    [16384, 5000, 16384, 5000],
  ],
])('the output limit gives way to "%s"', async (message, limits) => {
  const script = ({ body }, response) => (body.max_tokens > 5000 ? refuse(response, 400, { message }) : 'Done.');
  const { ask, requests } = await setUp({ provider: 'nim', script, env: { GSA_MAX_RETRIES: '0' } });
  for (let step = 0; step < 2; step++) expect((await ask()).text).toBe('Done.');
  expect(requests.map(({ body }) => body.max_tokens)).toEqual(limits);
});

test('a server that no amendment satisfies fails the run', async () => {
  const message = "stream_options, image, max_tokens: use 'max_completion_tokens'";
  const script = (_, response) => refuse(response, 400, { message });
  const { ask, lease, requests } = await setUp({ provider: 'nim', script });
  await ask({ messages: [{ role: 'user', content: [image] }] });
  expect(lease.failure.reason).toBe('provider');
  expect(requests).toHaveLength(8);
  expect(requests.at(-1).body).toMatchObject({ max_completion_tokens: 1024 });
});

test('a model without vision is told that an image was left out', async () => {
  const script = ({ body, prompt }, response) =>
    Array.isArray(body.messages[0].content) ? refuse(response, 400, { message: 'Not a multimodal model' }) : prompt;
  const { ask, lease } = await setUp({ provider: 'nim', script });
  expect((await ask({ messages: [{ role: 'user', content: [text('See'), image] }] })).text).toContain('left out');
  expect(lease.notes).toEqual([expect.stringContaining('cannot read images')]);
});
