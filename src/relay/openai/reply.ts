import * as z from 'zod';
import { tryJson } from '../../common/text.ts';
import { Fault, providerFault } from '../faults.ts';
import { reasoningBlock } from '../messages.ts';
import type { ContentSink, Ending, ReplyReader } from '../protocol.ts';
import { type Tokens, tokenCount } from '../usage.ts';

const text = z.string().nullish();
const aside = text.catch(undefined);
const Fragment = z.object({
  index: z.number().nullish(),
  id: text,
  function: z.object({ name: text, arguments: z.unknown().optional() }).nullish(),
});
const Said = z.object({
  content: z.union([text, z.array(z.object({ text }))]).optional(),
  refusal: aside,
  reasoning_content: aside,
  reasoning: aside,
  tool_calls: z.array(Fragment).nullish(),
});
const Chunk = z.object({
  choices: z
    .array(
      z.object({ delta: Said.nullish(), message: Said.nullish(), finish_reason: text, error: z.unknown().optional() }),
    )
    .nullish(),
  usage: z
    .object({
      prompt_tokens: tokenCount,
      completion_tokens: tokenCount,
      prompt_tokens_details: z.object({ cached_tokens: tokenCount }).nullish(),
    })
    .nullish(),
  error: z.unknown().optional(),
  object: text,
});

const KEYS = { reasoning: 0, text: 1, calls: 2 };

interface PartialCall {
  index: number | undefined;
  id: string;
  name: string;
  json: string;
}

/** Whether a fragment that carries a name and `id` starts another call, although it has the index of `call`. */
function isOver(call: PartialCall, id: string): boolean {
  if (call.json === '') return Boolean(id && call.id && id !== call.id);
  return call.json.trimEnd().endsWith('}') && tryJson(call.json) !== undefined;
}

/** Some servers close a call by sending its name, or all of it, once more. */
function isEcho(call: PartialCall, before: PartialCall | undefined): boolean {
  if (before?.name !== call.name || before.index !== call.index || (call.id && call.id !== before.id)) return false;
  return call.json.trim() === '' || (call.id !== '' && call.json === before.json);
}

/** Reads a chat completion. What the child finally gets depends only on the whole of it, never on its chunks. */
export class ChatReader implements ReplyReader {
  tokens: Tokens | undefined;
  characters = 0;
  readonly #sink: ContentSink;
  readonly #calls: PartialCall[] = [];
  readonly #opened = new Set<number>();
  #finish: string | undefined;

  constructor(sink: ContentSink) {
    this.#sink = sink;
  }

  event(data: string): boolean {
    const last = data.trim() === '[DONE]';
    if (last) this.#finish ??= '';
    else if (data.trimStart().startsWith('{')) this.#take(tryJson(data));
    return last;
  }

  whole(body: unknown): void {
    if (!this.#take(body)) throw providerFault(body);
    this.#finish ??= '';
  }

  end(): Ending | undefined {
    if (this.#finish === undefined) return undefined;
    const calls = this.#calls.filter((call, at, all) => call.name && !isEcho(call, all[at - 1]));
    for (const [at, { id, name, json }] of calls.entries()) {
      this.#sink.open(KEYS.calls + at, { type: 'tool_use', id, name, input: tryJson(json) });
    }
    return { reason: this.#finish, raw: true };
  }

  /** Returns whether the chunk had a choice. */
  #take(json: unknown): boolean {
    const chunk = Chunk.safeParse(json).data;
    if (!chunk) throw new Fault('transient', 'the reply was garbled');
    if (chunk.error || chunk.object === 'error') throw providerFault(json);

    const { prompt_tokens: prompt = 0, completion_tokens: output = 0, prompt_tokens_details } = chunk.usage ?? {};
    const cached = Math.min(prompt, prompt_tokens_details?.cached_tokens ?? 0);
    if (prompt || output) this.tokens = { input: prompt - cached, output, cache_read: cached, cache_write: 0 };

    const choice = chunk.choices?.[0];
    if (choice?.error) throw providerFault(choice);
    const said = choice?.delta ?? choice?.message;
    this.#finish = choice?.finish_reason || this.#finish;
    if (said) {
      this.#write(KEYS.reasoning, said.reasoning_content || said.reasoning);
      const content = Array.isArray(said.content) ? said.content.map((part) => part.text).join('') : said.content;
      this.#write(KEYS.text, content || said.refusal);
      for (const fragment of said.tool_calls ?? []) this.#join(fragment, !choice?.delta);
    }
    return Boolean(choice);
  }

  #write(key: number, piece: string | null | undefined): void {
    if (!piece) return;
    const isText = key === KEYS.text;
    this.characters += piece.length;
    if (!this.#opened.has(key)) this.#sink.open(key, isText ? { type: 'text', text: '' } : reasoningBlock(''));
    this.#opened.add(key);
    this.#sink.add(key, isText ? { type: 'text_delta', text: piece } : { type: 'thinking_delta', thinking: piece });
  }

  /** Servers leave out indexes, give every call the same one, and repeat or split names. */
  #join(fragment: z.infer<typeof Fragment>, whole: boolean): void {
    const index = fragment.index ?? undefined;
    const id = fragment.id ?? '';
    const name = fragment.function?.name ?? '';
    const value = fragment.function?.arguments ?? '';
    const json = typeof value === 'string' ? value : JSON.stringify(value);
    this.characters += json.length;

    let call = this.#calls.findLast((other) => index === undefined || other.index === index);
    if (!call || whole || (name && isOver(call, id))) {
      call = { index, id, name: '', json: '' };
      this.#calls.push(call);
    }
    call.id ||= id;
    call.name = name.startsWith(call.name) ? name : call.name + name;
    call.json += json;
  }
}
