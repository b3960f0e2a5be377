import * as z from 'zod';
import { tryJson } from '../common/text.ts';
import type { Settings } from '../settings/settings.ts';
import { Fault, providerFault } from './faults.ts';
import { adaptHistory } from './history.ts';
import { type Block, type Delta, upstreamName } from './messages.ts';
import { type ContentSink, type Ending, endpointUrl, type Protocol, type ReplyReader } from './protocol.ts';
import { noTokens, type Tokens, tokenCount } from './usage.ts';

/** The child's token, and the headers that belong to one hop. */
const LOCAL_HEADER =
  /^(authorization|x-api-key|host|connection|keep-alive|transfer-encoding|te|trailer|upgrade|expect|proxy-.*)$/;

const Counts = z.object({
  input_tokens: tokenCount,
  output_tokens: tokenCount,
  cache_read_input_tokens: tokenCount,
  cache_creation_input_tokens: tokenCount,
});
const Stop = z
  .object({ stop_reason: z.string(), stop_sequence: z.string().nullish().catch(null) })
  .transform(({ stop_reason, stop_sequence }) => ({ reason: stop_reason, sequence: stop_sequence }));
const typed = <T>() => z.custom<T>((value) => typeof (value as Block | undefined)?.type === 'string');
const Message = z.object({ content: z.array(typed<Block>()), usage: z.unknown().optional() });
const Event = z.discriminatedUnion('type', [
  z.object({ type: z.literal('message_start'), message: z.object({ usage: z.unknown().optional() }) }),
  z.object({ type: z.literal('content_block_start'), index: z.number(), content_block: typed<Block>() }),
  z.object({ type: z.literal('content_block_delta'), index: z.number(), delta: typed<Delta>() }),
  z.object({ type: z.literal('content_block_stop'), index: z.number() }),
  z.object({ type: z.literal('message_delta'), delta: z.unknown().optional(), usage: z.unknown().optional() }),
  z.object({ type: z.literal('message_stop') }),
]);

class MessageReader implements ReplyReader {
  tokens: Tokens | undefined;
  characters = 0;
  #ending: Ending | undefined;
  /** By index, the key of each block that is open. Some servers use an index again once its block has stopped. */
  readonly #keys = new Map<number, number>();
  #blocks = 0;
  readonly #sink: ContentSink;

  constructor(sink: ContentSink) {
    this.#sink = sink;
  }

  event(data: string): boolean {
    const json = tryJson(data) as { error?: unknown } | undefined;
    if (json?.error) throw providerFault(json);
    if (json === undefined && data.startsWith('{')) throw new Fault('transient', 'the stream was garbled');
    const event = Event.safeParse(json).data;
    switch (event?.type) {
      case 'message_start':
        this.#count(event.message.usage);
        break;
      case 'content_block_start':
        this.#open(event.index, event.content_block);
        break;
      case 'content_block_delta':
        this.#add(event.index, event.delta);
        break;
      case 'content_block_stop':
        this.#keys.delete(event.index);
        break;
      case 'message_delta':
        this.#count(event.usage);
        this.#ending = Stop.safeParse(event.delta).data ?? this.#ending;
        break;
      case 'message_stop':
        this.#ending ??= { reason: '' };
        return true;
    }
    return false;
  }

  whole(body: unknown): void {
    const message = Message.safeParse(body).data;
    if (!message) throw providerFault(body ?? 'the reply was not JSON');
    for (const [index, block] of message.content.entries()) this.#open(index, block);
    this.#count(message.usage);
    this.#ending = Stop.safeParse(body).data ?? { reason: '' };
  }

  end(): Ending | undefined {
    return this.#ending;
  }

  #open(index: number, block: Block): void {
    this.characters += (block.text ?? block.thinking ?? block.name ?? '').length;
    const key = this.#keys.get(index) ?? this.#blocks++;
    this.#keys.set(index, key);
    this.#sink.open(key, block);
  }

  #add(index: number, delta: Delta): void {
    this.characters += (delta.text ?? delta.thinking ?? delta.partial_json ?? '').length;
    const key = this.#keys.get(index);
    if (key === undefined) throw new Fault('transient', 'the stream was garbled', { mostRetries: 5 });
    this.#sink.add(key, delta);
  }

  /** Counts are running totals. Z.ai starts with zeros, and others leave fields out at the end. */
  #count(usage: unknown): void {
    const counts = Counts.safeParse(usage).data;
    if (!counts || !Object.values(counts).some(Boolean)) return;
    const before = this.tokens ?? noTokens();
    const cached = counts.cache_read_input_tokens + counts.cache_creation_input_tokens;
    this.tokens = {
      input: counts.input_tokens || (cached > before.cache_read + before.cache_write ? 0 : before.input),
      output: counts.output_tokens || before.output,
      cache_read: counts.cache_read_input_tokens || before.cache_read,
      cache_write: counts.cache_creation_input_tokens || before.cache_write,
    };
  }
}

/** Passes Claude Code's request on as it is, unless the server refuses that: the plan covers supported tools, so its identity must not change. */
export function anthropicProtocol(settings: Settings): Protocol {
  return ({ query, headers, body, bytes }, wanted, quirks) => {
    const url = endpointUrl(settings.providers.glm.baseUrl, '/messages');
    url.search = [url.search.slice(1), query].filter(Boolean).join('&');
    // Only after a fallback does a child name a model that is neither the run's nor the Haiku slot's.
    const model = body.model === upstreamName(settings.flashModel) ? body.model : wanted;
    const { max_tokens: asked = Number.POSITIVE_INFINITY } = body;
    const maxTokens = Math.min(asked, quirks.outputLimit ?? asked, quirks.room ?? asked);
    const adapted = adaptHistory(body, quirks, false);
    const isSame = adapted === body && model === body.model && maxTokens === asked;
    return {
      url,
      model,
      maxTokens,
      headers: Object.fromEntries(Object.entries(headers).filter(([name]) => !LOCAL_HEADER.test(name))),
      body: isSame
        ? bytes
        : Buffer.from(JSON.stringify({ ...adapted, model, ...(maxTokens < asked && { max_tokens: maxTokens }) })),
      reader: (sink) => new MessageReader(sink),
    };
  };
}
