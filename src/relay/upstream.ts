import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { finished } from 'node:stream/promises';
import { createParser } from 'eventsource-parser';
import { logFailure } from '../common/debug.ts';
import { codeOf, messageOf } from '../common/errors.ts';
import { tryJson } from '../common/text.ts';
import type { ProviderSettings, Settings } from '../settings/settings.ts';
import { Fault, providerFault } from './faults.ts';
import type { Attempt, ReplyReader } from './protocol.ts';
import { agentFor } from './proxy.ts';

/** How long a finished reply may keep its connection open before the connection is given up. */
const DRAIN_MS = 250;

function proxyFault(status: number): Fault {
  const message = `the proxy answered ${status}: check HTTPS_PROXY and NO_PROXY`;
  return new Fault(status >= 500 ? 'transient' : 'rejected', message);
}

function networkFault(error: unknown): Fault {
  const code = codeOf(error) ?? '';
  if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
    return new Fault('rejected', `${messageOf(error)}: name a private authority in NODE_EXTRA_CA_CERTS`);
  }
  return new Fault('transient', `the connection failed: ${code || messageOf(error)}`);
}

async function read(response: IncomingMessage, reader: ReplyReader, heard: () => void): Promise<void> {
  const { statusCode: status = 0, headers } = response;
  const type = headers['content-type'] ?? '';
  if (status === 407) throw proxyFault(status);
  if (status >= 300 && status < 400) throw new Fault('rejected', 'a redirect, which the key never follows', { status });
  if (status >= 400) {
    // The status alone is enough to judge by, should the body break off.
    const body = (await text(response).catch(logFailure(`reading the body of an HTTP ${status}`))) ?? '';
    throw providerFault(tryJson(body) ?? body, status, headers['retry-after']);
  }
  if (type.includes('html')) throw new Fault('rejected', 'the address gave a web page, not a model reply');

  let last = false;
  let body = '';
  const parser = createParser({
    onEvent: ({ data }) => {
      last ||= reader.event(data);
    },
  });
  for await (const chunk of response.setEncoding('utf8').iterator({ destroyOnReturn: false })) {
    if (type.includes('json')) body += chunk;
    else parser.feed(chunk);
    heard();
    if (last) return;
  }
  if (type.includes('json')) reader.whole(tryJson(body));
  // Some servers leave out the blank line after the last event.
  else parser.feed('\n\n');
}

/** The connection to one provider. The account's key is added here and nowhere else. */
export class Upstream {
  readonly #provider: ProviderSettings;
  readonly #settings: Settings;
  #agent: http.Agent | undefined;

  constructor(provider: ProviderSettings, settings: Settings) {
    this.#provider = provider;
    this.#settings = settings;
  }

  /**
   * Sends one attempt and feeds the reply to `reader`, calling `onData` as it comes. Throws only a `Fault`.
   * It returns as soon as the reply is whole; `closed` settles once the provider has let go of the request.
   */
  async send(
    { url, headers, body }: Attempt,
    reader: ReplyReader,
    signal: AbortSignal,
    onData: () => void,
  ): Promise<{ closed: Promise<void> }> {
    const { key } = this.#provider;
    const { env, stallTimeoutMs } = this.#settings;
    this.#agent ??= agentFor(url, env);
    const request = (url.protocol === 'https:' ? https : http).request(url, {
      method: 'POST',
      agent: this.#agent,
      signal,
      headers: {
        ...headers,
        ...(key && { authorization: `Bearer ${key}` }),
        'accept-encoding': 'identity',
        'content-length': body.length,
      },
    });

    let stall: NodeJS.Timeout | undefined;
    const broken = new Promise<never>((_, reject) => {
      const silence = `no data for ${stallTimeoutMs / 1000} s, the GSA_STALL_TIMEOUT`;
      stall = setTimeout(() => reject(new Fault('transient', silence)), stallTimeoutMs);
      request.on('error', reject);
      request.on('proxyConnect', ({ statusCode }) => statusCode === 200 || reject(proxyFault(statusCode)));
    });
    const heard = () => {
      stall?.refresh();
      onData();
    };

    try {
      // Anything written before there is a socket, the key included, a proxy agent would log under DEBUG.
      request.once('socket', () => request.end(body));
      const answered = new Promise<IncomingMessage>((resolve) => request.on('response', resolve));
      const response = await Promise.race([broken, answered]);
      heard();
      await Promise.race([broken, read(response, reader, heard)]);
      const drained = finished(response.resume(), { signal: AbortSignal.timeout(DRAIN_MS) });
      return { closed: drained.catch(() => void request.destroy()) };
    } catch (error) {
      request.destroy();
      throw error instanceof Fault ? error : networkFault(error);
    } finally {
      clearTimeout(stall);
    }
  }

  close(): void {
    this.#agent?.destroy();
  }
}
