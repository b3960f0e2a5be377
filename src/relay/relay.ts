import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, Refusal } from '../common/errors.ts';
import type { Settings } from '../settings/settings.ts';
import { readCall } from './call.ts';
import { Downstream, sendError, sendJson } from './downstream.ts';
import { Exchange, type Shared } from './exchange.ts';
import { RunLease } from './lease.ts';
import type { Owners } from './line.ts';
import { upstreamName } from './messages.ts';
import { PlanUsage } from './plan-usage.ts';
import { Provider } from './provider.ts';
import type { Relay } from './types.ts';
import { estimateRequest } from './usage.ts';

export { childModelEnv } from './child-env.ts';
export type { Lease, Relay, RelayFailure, Route } from './types.ts';
export type { Usage } from './usage.ts';

const NO_RUN = { status: 401, message: 'This token has no run in progress.' };
const NO_ENDPOINT = { status: 404, message: 'Only POST /v1/messages is relayed.' };

async function serve(request: IncomingMessage, response: ServerResponse, lease: RunLease, shared: Shared) {
  const [, endpoint, query = ''] = /^\/v1\/(messages|messages\/count_tokens)(?:\?(.*))?$/.exec(request.url ?? '') ?? [];
  if (request.method !== 'POST' || !endpoint) return sendError(response, NO_ENDPOINT);

  const abort = new AbortController();
  const untrack = lease.track(abort);
  response.once('close', () => response.writableEnded || abort.abort());
  let child: Downstream | undefined;
  try {
    await lease.route.beforeRequest?.();
    const call = await readCall(request, query, lease);
    // Not every provider counts tokens, and the child only wants to know whether a file is too large to read.
    if (endpoint !== 'messages') return sendJson(response, 200, { input_tokens: estimateRequest(call.bytes) });
    const { model, stream } = call.body;
    child = new Downstream(response, { model, stream: Boolean(stream) });
    await new Exchange(shared, lease, call, child, abort.signal).run();
  } catch (cause) {
    if (response.writableEnded) return;
    const message = cause instanceof Refusal ? cause.message : `The relay could not send this: ${messageOf(cause)}`;
    const error = abort.signal.aborted ? NO_RUN : { status: 400, message };
    if (child) child.fail(error);
    else sendError(response, error);
  } finally {
    untrack();
  }
}

/**
 * Starts the loopback endpoint that children call in place of a provider.
 * `stateDir` keeps the queues, spent quotas and retired models that `owners` share, and is made when first needed.
 */
export async function startRelay(
  settings: Settings,
  stateDir: string,
  owners: Owners,
  { backoffMs = 500 } = {},
): Promise<Relay> {
  const providers = {
    glm: new Provider('glm', settings, stateDir, owners),
    nim: new Provider('nim', settings, stateDir, owners),
  };
  const plan = new PlanUsage(providers.glm.settings, providers.glm.upstream, stateDir);
  const leases = new Map<string, RunLease>();

  // Children do not retry, so the relay never closes a connection that one of them may be about to use.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    const token = /^Bearer (.+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '';
    const lease = leases.get(token);
    if (!lease) return sendError(response, NO_RUN);
    serve(request, response, lease, { settings, providers, backoffMs }).catch((error) => response.destroy(error));
  });
  server.on('connection', (socket) => socket.unref());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  server.unref();

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,

    open(token, route) {
      leases.get(token)?.close();
      const lease = new RunLease(route, settings, () => leases.delete(token));
      leases.set(token, lease);
      return lease;
    },

    blocked(name) {
      const block = providers[name].block(upstreamName(settings.providers[name].models[0] ?? ''));
      return block?.kind === 'quota' ? block.message : undefined;
    },

    plan,

    async close() {
      for (const lease of leases.values()) lease.close();
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      for (const { upstream } of Object.values(providers)) upstream.close();
      await closed;
    },
  };
}
