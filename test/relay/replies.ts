// Replies that real services are reported to send. The tests and the stress script both play them.
import { chatEvents, chunk } from '../support/openai-model.ts';

export function refuse(response, status, body = {}, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

export const zai = (code, message = 'Refused') => ({
  type: 'error',
  error: { type: 'rate_limit_error', code: String(code), message: `[${code}][${message}][id]` },
});

export const streaming = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });

export const events = (...list) =>
  list.map((data) => `event: ${data.type}\ndata: ${JSON.stringify(data)}\n\n`).join('');

/** Streams a whole reply on either protocol. `before` holds raw Anthropic blocks, and a null `finish` is left out. */
export function send(response, provider, { text, reasoning, call, id, finish, before = [] }) {
  if (provider === 'nim') {
    const tool_calls = call && [{ index: 0, id, function: { name: call.name, arguments: JSON.stringify(call.input) } }];
    const usage = { prompt_tokens: 100, completion_tokens: 20 };
    const said = [chunk({ reasoning_content: reasoning }), chunk({ content: text, tool_calls })];
    const end = [chunk({}, finish === undefined ? 'stop' : finish), { choices: [], usage }, '[DONE]'];
    return void streaming(response).end(chatEvents(...said, ...end));
  }
  const blocks = [
    ...before,
    reasoning && { type: 'thinking', thinking: reasoning, signature: 'signed' },
    text && { type: 'text', text },
    call && { type: 'tool_use', id, ...call },
  ];
  const stop_reason = finish === undefined ? 'end_turn' : finish;
  streaming(response).end(
    events(
      { type: 'message_start', message: { usage: { input_tokens: 0, output_tokens: 0 } } },
      ...blocks.filter(Boolean).flatMap((content_block, index) => [
        { type: 'content_block_start', index, content_block },
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason }, usage: { input_tokens: 100, output_tokens: 20 } },
      { type: 'message_stop' },
    ),
  );
}

/** Z.ai reading a page on its own side. */
export const PROVIDER_TOOL = [
  { type: 'server_tool_use', id: 'call_own', name: 'webReader', input: { url: 'https://example.invalid' } },
  { type: 'tool_result', tool_use_id: 'call_own', content: 'A page.' },
];

/** A `Bash` call as each family of models writes it. */
export const MARKUPS = {
  GLM: (command) => `<tool_call>Bash<arg_key>command</arg_key><arg_value>${command}</arg_value></tool_call>`,
  Kimi: (command) =>
    `<|tool_calls_section_begin|><|tool_call_begin|>functions.Bash:0<|tool_call_argument_begin|>${JSON.stringify({ command })}<|tool_call_end|><|tool_calls_section_end|>`,
  'DeepSeek V3': (command) =>
    `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>Bash\n\`\`\`json\n${JSON.stringify({ command })}\n\`\`\`<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  'DeepSeek V3.1': (command) =>
    `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>Bash<｜tool▁sep｜>${JSON.stringify({ command })}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  'DeepSeek DSML': (command) =>
    `<｜DSML｜function_calls>\n<｜DSML｜invoke name="Bash">\n<｜DSML｜parameter name="command" string="true">${command}</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>`,
  MiniMax: (command) =>
    `<minimax:tool_call><invoke name="Bash"><parameter name="command">${command}</parameter></invoke></minimax:tool_call>`,
};

const cutBy = (finish) => (response, provider) => send(response, provider, { text: 'Broken text', finish });
const gateway = (status, detail) => (response) => refuse(response, status, { status, title: 'Error', detail });

/** After each of these, the same request must be made again. */
export const RETRIED = {
  1234: (response) => refuse(response, 400, zai(1234, 'Network error')),
  1302: (response) => refuse(response, 429, zai(1302, 'High concurrency')),
  '1305 as 429': (response) => refuse(response, 429, zai(1305, 'Overloaded')),
  '1305 as 529': (response) => refuse(response, 529, zai(1305, 'Overloaded')),
  'NIM 429': (response) => refuse(response, 429, { status: 429, title: 'Too Many Requests' }),
  'NIM degraded': gateway(400, "Function id 'f': DEGRADED function cannot be invoked"),
  'NIM 503': gateway(503, 'Worker local total request limit reached'),
  'NIM 504': gateway(504),
  'a 404 from a gateway': gateway(404),
  'a web page': (response) => void response.writeHead(200, { 'content-type': 'text/html' }).end('<p>One moment'),
  insufficient_system_resource: cutBy('insufficient_system_resource'),
  network_error: cutBy('network_error'),
  sensitive: cutBy('sensitive'),
  'an unheard-of finish reason': cutBy('reticulating'),
  'no finish reason': cutBy(null),
  'half a call as text': (response, provider) =>
    send(response, provider, { text: 'Broken text command</arg_key><arg_value>ls</arg_value></tool_call>' }),
};
