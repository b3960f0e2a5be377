import type { ServerResponse } from 'node:http';
import { isDeepStrictEqual } from 'node:util';
import { nanoid } from 'nanoid';
import { tryJson } from '../common/text.ts';
import type { Block, Delta } from './messages.ts';
import type { ContentSink } from './protocol.ts';
import type { Reply } from './reply.ts';
import type { Tokens } from './usage.ts';

export interface ChildError {
  status: number;
  message: string;
}

const ERROR_TYPES: Record<number, string> = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
};

const PING_MS = 20_000;
/** No setting lets Claude Code wait in silence for over 30 minutes. After four, the stream starts with pings alone. */
const SILENT_PINGS = 12;

const errorBody = ({ status, message }: ChildError) => ({
  type: 'error',
  error: { type: ERROR_TYPES[status] ?? 'api_error', message },
});

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  // Without this header the child would retry on top of the relay.
  response.writeHead(status, { 'content-type': 'application/json', 'x-should-retry': 'false' });
  response.end(JSON.stringify(body));
}

export const sendError = (response: ServerResponse, error: ChildError): void =>
  sendJson(response, error.status, errorBody(error));

interface Part {
  index: number;
  block: Block;
  deltas: Delta[];
}

/** In a stream the child reads content only from deltas, so whatever a block holds becomes one. */
function streamed(block: Block): { start: Block; deltas: Delta[] } {
  const { text, thinking, signature, input } = block;
  const json = JSON.stringify(input ?? {});
  const blank = Object.entries({ text: '', thinking: '', signature: '', input: {} }).filter(([key]) => key in block);
  const deltas = [
    text && { type: 'text_delta', text },
    thinking && { type: 'thinking_delta', thinking },
    signature && { type: 'signature_delta', signature },
    json !== '{}' && { type: 'input_json_delta', partial_json: json },
  ];
  return { start: { ...block, ...Object.fromEntries(blank) }, deltas: deltas.flatMap((delta) => delta || []) };
}

/** A call whose arguments are not whole JSON has no `input`. */
function assemble({ block, deltas }: Part): Block {
  const joined = (field: keyof Delta) => deltas.map((delta) => delta[field] ?? '').join('');
  const whole = { ...block };
  for (const field of ['text', 'thinking', 'signature'] as const) {
    if (joined(field)) whole[field] = (whole[field] ?? '') + joined(field);
  }
  if (joined('partial_json')) whole.input = tryJson(joined('partial_json'));
  return whole;
}

/**
 * The answer to one request of a child, across every attempt at it.
 *
 * Content is passed on as it arrives, but no block is closed until the whole reply is in. Claude Code keeps a block,
 * and runs a tool, only when the block closes; one that is opened again replaces the first, and one left open is
 * dropped. So a retry can start over in the same stream, and nothing of the broken attempt survives; and a
 * block that turns out to need mending is simply sent again.
 */
export class Downstream implements ContentSink {
  readonly #response: ServerResponse;
  readonly #stream: boolean;
  readonly #message: object;
  #parts = new Map<number, Part>();

  constructor(response: ServerResponse, options: { model: string; stream: boolean }) {
    this.#response = response;
    this.#stream = options.stream;
    this.#message = { id: `msg_${nanoid()}`, type: 'message', role: 'assistant', model: options.model };
    let due = 0;
    const pings = setInterval(() => {
      if (++due >= SILENT_PINGS || this.started) this.#send({ type: 'ping' });
    }, PING_MS).unref();
    response.once('close', () => clearInterval(pings));
  }

  /** Whether the status is spent, so that an error can only be an event. */
  get started(): boolean {
    return this.#response.headersSent;
  }

  /** What the current attempt has brought. */
  get content(): Block[] {
    return [...this.#parts.values()].map(assemble);
  }

  restart(): void {
    this.#parts = new Map();
  }

  open(key: number, block: Block): void {
    const index = this.#parts.get(key)?.index ?? this.#parts.size;
    this.#parts.set(key, { index, block, deltas: [] });
    this.#sendBlock(index, block);
  }

  add(key: number, delta: Delta): void {
    const part = this.#parts.get(key);
    if (!part) return;
    part.deltas.push(delta);
    this.#send({ type: 'content_block_delta', index: part.index, delta });
  }

  complete({ content, stop_reason, stop_sequence }: Reply, tokens: Tokens): void {
    const delta = { stop_reason, stop_sequence };
    const usage = {
      input_tokens: tokens.input,
      output_tokens: tokens.output,
      cache_read_input_tokens: tokens.cache_read,
      cache_creation_input_tokens: tokens.cache_write,
    };
    if (!this.#stream) {
      sendJson(this.#response, 200, { ...this.#message, content, ...delta, usage });
      return;
    }
    const sent = this.content;
    for (const [index, block] of content.entries()) {
      // Some servers give a call's arguments both at its start and in deltas, which the child would join.
      if (block.type === 'tool_use' || !isDeepStrictEqual(block, sent[index])) this.#sendBlock(index, block);
      this.#send({ type: 'content_block_stop', index });
    }
    this.#send({ type: 'message_delta', delta, usage });
    this.#send({ type: 'message_stop' });
    this.#response.end();
  }

  fail(error: ChildError): void {
    if (!this.started) {
      sendError(this.#response, error);
      return;
    }
    this.#send(errorBody(error));
    this.#response.end();
  }

  #sendBlock(index: number, block: Block): void {
    const { start, deltas } = streamed(block);
    this.#send({ type: 'content_block_start', index, content_block: start });
    for (const delta of deltas) this.#send({ type: 'content_block_delta', index, delta });
  }

  #send(event: { type: string; [field: string]: unknown }): void {
    if (!this.#stream || this.#response.writableEnded) return;
    if (!this.started) {
      this.#response.writeHead(200, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' });
      const usage = { input_tokens: 0, output_tokens: 0 };
      this.#send({ type: 'message_start', message: { ...this.#message, content: [], stop_reason: null, usage } });
    }
    this.#response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  }
}
