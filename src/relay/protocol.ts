import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { Block, Delta, MessagesRequest } from './messages.ts';
import type { Quirks } from './quirks.ts';
import type { Tokens } from './usage.ts';

/** A child's request, already redacted. `bytes` is `body` as JSON. */
export interface Call {
  query: string;
  headers: IncomingHttpHeaders;
  body: MessagesRequest;
  bytes: Buffer;
}

/** Takes the content of a reply as it arrives. */
export interface ContentSink {
  open(index: number, block: Block): void;
  add(index: number, delta: Delta): void;
}

export interface Ending {
  /** In the provider's own words. Empty if it ended the reply without giving one. */
  reason: string;
  sequence?: string | null;
  /** The text is as the model wrote it, so it may hold reasoning and control tokens. */
  raw?: boolean;
}

/** Turns one reply from a provider into content. Each method throws a `Fault` on an error inside the reply. */
export interface ReplyReader {
  /** The provider's counts so far, if it has given any. */
  readonly tokens: Tokens | undefined;
  /** How much the model has written, reasoning included. It rises only with real progress, never with a ping. */
  readonly characters: number;
  /** Takes the data of one server-sent event, and returns whether it was the last. */
  event(data: string): boolean;
  /** Takes a reply that was not streamed. */
  whole(body: unknown): void;
  /** Returns `undefined` if the reply was cut short. */
  end(): Ending | undefined;
}

/** One try at a call, in the provider's own format. */
export interface Attempt {
  url: URL;
  /** By its name at the provider. */
  model: string;
  maxTokens: number;
  headers: OutgoingHttpHeaders;
  body: Buffer;
  reader(sink: ContentSink): ReplyReader;
}

export type Protocol = (call: Call, model: string, quirks: Quirks) => Attempt;

/** The address of an endpoint, from a base with or without a trailing slash, a version or the endpoint itself. */
export function endpointUrl(baseUrl: string, endpoint: string): URL {
  const url = new URL(baseUrl);
  const path = url.pathname.replace(/\/+$/, '');
  if (path.endsWith(endpoint)) url.pathname = path;
  else url.pathname = /\/v\d+\w*(\/openai)?$/.test(path) ? path + endpoint : `${path}/v1${endpoint}`;
  return url;
}
