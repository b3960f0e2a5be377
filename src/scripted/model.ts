import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type RequestListener, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

export interface ScriptedCall {
  name: string;
  input: Record<string, unknown>;
}

/** What the model says next: its final answer, or one or more tool calls. */
export type Reply = string | ScriptedCall | ScriptedCall[];

interface Block {
  type: string;
  text?: string;
  content?: string | Block[];
}

export interface ModelRequest {
  url: string;
  headers: IncomingHttpHeaders;
  body: {
    model: string;
    stream?: boolean;
    system?: string | Block[];
    tools?: { name: string }[];
    messages: { role: string; content: string | Block[] }[];
  };
  /** The latest text from the user. */
  prompt: string;
  /** How many replies the model has given since `prompt`. */
  step: number;
  /** The output of each tool call since `prompt`. */
  results: string[];
}

/** Returns the next reply, or `undefined` after answering through `response` itself. */
export type Script = (
  request: ModelRequest,
  response: ServerResponse,
) => Reply | undefined | Promise<Reply | undefined>;

export const bash = (command: string): ScriptedCall => ({ name: 'Bash', input: { command } });

/** A script that gives `replies` in order after each prompt, and then `Done.` */
export const inOrder =
  (...replies: Reply[]): Script =>
  ({ step }) =>
    replies[step] ?? 'Done.';

const blocksOf = (content: string | Block[] = []): Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;

const textOf = (content?: string | Block[]): string =>
  blocksOf(content)
    .map((block) => block.text ?? '')
    .filter((text) => text && !text.startsWith('<system-reminder>'))
    .join('\n');

const REMINDER = /\s*<system-reminder>.*/s;

function positionIn(messages: ModelRequest['body']['messages']) {
  let position = { prompt: '', step: 0, results: [] as string[] };
  for (const { role, content } of messages) {
    if (role === 'assistant') position.step++;
    if (role !== 'user') continue;
    if (textOf(content)) position = { prompt: textOf(content), step: 0, results: [] };
    for (const block of blocksOf(content)) {
      if (block.type === 'tool_result') position.results.push(textOf(block.content).replace(REMINDER, ''));
    }
  }
  return position;
}

function send(response: ServerResponse, { model, stream }: ModelRequest['body'], reply: Reply, id: string): void {
  const content =
    typeof reply === 'string'
      ? [{ type: 'text', text: reply }]
      : [reply].flat().map((call, index) => ({ type: 'tool_use', id: `toolu_${id}_${index}`, ...call }));
  const stop_reason = typeof reply === 'string' ? 'end_turn' : 'tool_use';
  const usage = { input_tokens: 100, output_tokens: 20 };
  const message = { id: `msg_${id}`, type: 'message', role: 'assistant', model, content, stop_reason, usage };
  response.writeHead(200, { 'content-type': stream ? 'text/event-stream' : 'application/json' });
  if (!stream) return void response.end(JSON.stringify(message));

  const events = [
    {
      type: 'message_start',
      message: { ...message, content: [], stop_reason: null, usage: { input_tokens: 0, output_tokens: 0 } },
    },
    ...content.flatMap((block, index) => [
      {
        type: 'content_block_start',
        index,
        content_block: 'text' in block ? { ...block, text: '' } : { ...block, input: {} },
      },
      {
        type: 'content_block_delta',
        index,
        delta:
          'text' in block
            ? { type: 'text_delta', text: block.text }
            : { type: 'input_json_delta', partial_json: JSON.stringify(block.input) },
      },
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason }, usage },
    { type: 'message_stop' },
  ];
  response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''));
}

/** Answers Anthropic Messages requests by a script. Every reply counts as 100 input and 20 output tokens. */
const scriptedListener =
  (script: Script): RequestListener =>
  async (incoming, response) => {
    const body = (await json(incoming).catch(() => undefined)) as ModelRequest['body'] | undefined;
    if (!Array.isArray(body?.messages)) return void response.writeHead(404).end();
    const request = { url: incoming.url ?? '', headers: incoming.headers, body, ...positionIn(body.messages) };
    const reply = await script(request, response);
    if (reply !== undefined) send(response, body, reply, randomBytes(6).toString('hex'));
  };

/** A scripted endpoint on loopback, for `gsa doctor`, the demo and the tests. */
export async function startScriptedModel(script: Script): Promise<{ url: string; close(): void }> {
  const server = createServer(scriptedListener(script));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  return {
    url: `http://127.0.0.1:${port}`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
