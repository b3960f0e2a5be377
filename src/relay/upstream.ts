import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { createParser } from 'eventsource-parser';
import { logFailure } from '../common/debug.ts';
import { codeOf, messageOf } from '../common/errors.ts';
import { tryJson } from '../common/text.ts';
import type { ProviderSettings, Settings } from '../settings/settings.ts';
import { Fault, providerFault } from './faults.ts';
import { type Attempt, endpointUrl, type ReplyReader } from './protocol.ts';
import { agentFor } from './proxy.ts';

/** How long a finished reply may keep its connection open before the connection is given up. */
const DRAIN_MS = 250;
const LOOK_UP_MS = 5000;
const LONGEST_POLL_PAUSE_MS = 2000;

function proxyFault(status: number): Fault {
  const message = `the proxy answered ${status}: check HTTPS_PROXY and NO_PROXY`;
  return new Fault(status >= 500 ? 'transient' : 'rejected', message);
}

function networkFault(error: unknown, hasAnswered: boolean): Fault {
  const code = codeOf(error) ?? '';
  if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
    return new Fault('rejected', `${messageOf(error)}: name a private authority in NODE_EXTRA_CA_CERTS`);
  }
  // An address that has never answered is more likely wrong than down.
  const mostRetries = !hasAnswered && /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UNREACH|EPROTO/.test(code) ? 5 : undefined;
  return new Fault('transient', `the connection failed: ${code || messageOf(error)}`, { mostRetries });
}

async function read(response: IncomingMessage, reader: ReplyReader, progressed: () => void): Promise<void> {
  const { statusCode: status = 0, headers } = response;
  const type = headers['content-type'] ?? '';
  if (status === 407) throw proxyFault(status);
  if (status >= 300 && status < 400) throw new Fault('rejected', 'a redirect, which the key never follows', { status });
  if (status >= 400) {
    // The status alone is enough to judge by, should the body break off.
    const body = (await text(response).catch(logFailure(`reading the body of an HTTP ${status}`))) ?? '';
    throw providerFault(tryJson(body) ?? body, status, headers['retry-after']);
  }
  if (type.includes('html')) throw new Fault('address', 'the address gave a web page, not a model reply');

  let last = false;
  let body = '';
  // Servers label their replies wrongly, so the first character decides.
  let isJson: boolean | undefined;
  const parser = createParser({
    onEvent: ({ data }) => {
      last ||= reader.event(data);
    },
  });
  for await (const chunk of response.setEncoding('utf8').iterator({ destroyOnReturn: false })) {
    const written = reader.characters;
    const isBlank = !/\S/.test(chunk);
    if (!isBlank) isJson ??= /^\s*\{/.test(chunk);
    if (isJson) body += chunk;
    else parser.feed(chunk);
    // Pings, comments and padding show only that the connection is open.
    if (isJson ? !isBlank : reader.characters > written) progressed();
    if (last) return;
  }
  if (isJson) reader.whole(tryJson(body));
  // Some servers leave out the blank line after the last event.
  else parser.feed('\n\n');
}

/** The connection to one provider. The account's key is added here and nowhere else. */
export class Upstream {
  readonly #provider: ProviderSettings;
  readonly #settings: Settings;
  readonly #closed = new AbortController();
  #agent: http.Agent | undefined;
  #hasAnswered = false;

  constructor(provider: ProviderSettings, settings: Settings) {
    this.#provider = provider;
    this.#settings = settings;
  }

  /**
   * Sends one attempt and feeds the reply to `reader`, calling `onProgress` as the model writes. Throws only a `Fault`.
   * It returns as soon as the reply is whole; `closed` settles once the provider has let go of the request.
   */
  async send(
    { url, headers, body }: Attempt,
    reader: ReplyReader,
    signal: AbortSignal,
    onProgress: () => void,
  ): Promise<{ closed: Promise<void> }> {
    const { key, baseUrl } = this.#provider;
    const { stallTimeoutMs } = this.#settings;
    const authorization = key ? { authorization: `Bearer ${key}` } : {};
    const stop = new AbortController();
    const abort = () => stop.abort();
    const silence = `nothing from the model for ${stallTimeoutMs / 1000} s, the GSA_STALL_TIMEOUT`;
    const stall = setTimeout(() => stop.abort(new Fault('transient', silence, { mostRetries: 4 })), stallTimeoutMs);
    signal.addEventListener('abort', abort);

    try {
      signal.throwIfAborted();
      let response = await this.#request(url, { ...headers, ...authorization }, stop.signal, body);
      // NIM answers 202 for a request that is still in its own queue, and so does each poll until the reply is ready.
      const id = response.headers['nvcf-reqid'];
      for (let pauseMs = 50; id && response.statusCode === 202; pauseMs *= 2) {
        response.resume();
        await sleep(Math.min(pauseMs, LONGEST_POLL_PAUSE_MS), undefined, { signal: stop.signal });
        const status = endpointUrl(baseUrl, `/status/${encodeURIComponent(String(id))}`);
        response = await this.#request(status, { accept: headers.accept, ...authorization }, stop.signal);
        // That says nothing about the model.
        if (response.statusCode === 404)
          throw new Fault('transient', 'it lost a request that it had accepted', { mostRetries: 4 });
      }
      await read(response, reader, () => {
        stall.refresh();
        onProgress();
      });
      const drained = finished(response.resume(), { signal: AbortSignal.timeout(DRAIN_MS) });
      return { closed: drained.catch(() => void response.destroy()) };
    } catch (error) {
      abort();
      const fault = [stop.signal.reason, error].find((cause) => cause instanceof Fault);
      throw fault ?? networkFault(error, this.#hasAnswered);
    } finally {
      clearTimeout(stall);
      signal.removeEventListener('abort', abort);
    }
  }

  /** The JSON at an address of this provider, or `undefined` whatever goes wrong. */
  async lookUp(url: URL, authorization: string | undefined): Promise<unknown> {
    const stop = new AbortController();
    const abort = () => stop.abort();
    const timer = setTimeout(abort, LOOK_UP_MS).unref();
    this.#closed.signal.addEventListener('abort', abort);
    try {
      const response = await this.#request(url, authorization ? { authorization } : {}, stop.signal);
      return tryJson(await text(response));
    } catch (error) {
      return logFailure(`looking up ${url.pathname}`)(error);
    } finally {
      clearTimeout(timer);
      this.#closed.signal.removeEventListener('abort', abort);
    }
  }

  close(): void {
    this.#closed.abort();
    this.#agent?.destroy();
  }

  #request(url: URL, headers: OutgoingHttpHeaders, signal: AbortSignal, body?: Buffer): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      this.#agent ??= agentFor(url, this.#settings.env);
      const request = (url.protocol === 'https:' ? https : http).request(url, {
        method: body ? 'POST' : 'GET',
        agent: this.#agent,
        headers: { ...headers, 'accept-encoding': 'identity', ...(body && { 'content-length': body.length }) },
      });
      // Node's own `signal` option destroys with an error, which is thrown if the socket is just being freed.
      const abort = () => {
        reject(signal.reason);
        request.destroy();
      };
      signal.addEventListener('abort', abort);
      request.on('close', () => signal.removeEventListener('abort', abort));
      request.on('error', reject);
      request.on('proxyConnect', ({ statusCode }) => statusCode === 200 || reject(proxyFault(statusCode)));
      request.on('response', (response) => {
        this.#hasAnswered = true;
        resolve(response);
      });
      // Anything written before there is a socket, the key included, a proxy agent would log under DEBUG.
      request.once('socket', () => request.end(body));
    });
  }
}
