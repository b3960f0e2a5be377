import type { LookupAddress, LookupOptions, lookup } from 'node:dns';
import { createServer } from 'node:http';
import type { Socket } from 'node:net';
import { RequestError, Server } from 'proxy-chain';
import { debug } from '../common/debug.ts';
import { messageOf } from '../common/errors.ts';
import { isLoopback, parseHost, splitHost } from '../common/hosts.ts';
import type { Policy } from './policy.ts';

/** The user's own proxy for an address. */
export type Upstream = (url: URL) => URL | undefined;

const isDownload = (method?: string) => method === 'GET' || method === 'HEAD';

/** proxy-chain knows its error by its class's name, which minifying changes. */
const answer = (text: string, status: number) =>
  Object.assign(new RequestError(text, status), { name: 'RequestError' });

const pinned = (addresses: LookupAddress[]) =>
  ((name: string, { all }: LookupOptions, done: (error: Error | null, ...found: unknown[]) => void) =>
    setImmediate(() => {
      const [first] = addresses;
      if (!first) done(Object.assign(new Error(`${name} was not found`), { code: 'ENOTFOUND' }));
      else if (all) done(null, addresses);
      else done(null, first.address, first.family);
    })) as unknown as typeof lookup;

/** An HTTP and CONNECT proxy that passes what `policy` admits. It listens nowhere, and is handed its connections. */
export function openProxy(policy: Policy, upstream: Upstream) {
  const proxy = new Server({
    async prepareRequestFunction({ request, hostname, port, isHttp }) {
      const host = parseHost(`${hostname}:${port}`);
      if (!host || host.startsWith('*')) throw answer('That is not a host.\n', 400);
      const admission = await policy.admit(host, isHttp && isDownload(request.method));
      if (!admission) throw answer(`The sandbox blocked ${host}. The user can open it with GSA_NETWORK.\n`, 403);
      // The client may have left, or its run ended, during the wait.
      if (request.socket.destroyed) throw answer('The connection was closed.\n', 400);
      try {
        const via = isLoopback(splitHost(host).name)
          ? undefined
          : upstream(new URL(`http${isHttp ? '' : 's'}://${host}`));
        return via ? { upstreamProxyUrl: via.href } : { dnsLookup: admission.addresses && pinned(admission.addresses) };
      } catch (error) {
        throw answer(`${messageOf(error)}\n`, 502);
      }
    },
  });
  proxy.on('requestFailed', ({ error }) => debug('proxying', error));

  /** With `registry`, the client speaks to that host itself rather than to a proxy, and may only download. */
  return (socket: Socket, registry?: string): void => {
    // proxy-chain takes a socket without an address for a closed one, and a Unix socket has none.
    Object.defineProperty(socket, 'remoteAddress', { value: '127.0.0.1' });
    const server = registry
      ? createServer((request, response) => {
          if (!isDownload(request.method) || !request.url?.startsWith('/'))
            return response
              .writeHead(403)
              .end(`Only downloads pass. The user can open ${registry} with GSA_NETWORK.\n`);
          request.url = `http://${registry}${request.url}`;
          return proxy.onRequest(request, response);
        })
      : proxy.server;
    server.emit('connection', socket);
    socket.resume();
  };
}
