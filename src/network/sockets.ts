import { closeSync, openSync, rmSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { logFailure } from '../common/debug.ts';
import { splitHost } from '../common/hosts.ts';
import { splice } from './splice.ts';

export type Handler = (socket: Socket) => void;

/** Its sockets arrive paused, as the proxy is loaded only for the first of them. */
export const serverFor = (handler: Handler): Server =>
  createServer({ allowHalfOpen: true, pauseOnConnect: true }, (socket) =>
    handler(socket.on('error', logFailure('a connection from a sandbox')).unref()),
  ).unref();

/** Joins each connection to a port on this machine. */
export function forwardTo(host: string): Handler {
  const { name, port = 0 } = splitHost(host);
  return (socket) =>
    splice(socket, connect({ host: name, port, allowHalfOpen: true, noDelay: true, autoSelectFamily: true }).unref());
}

/** Listens on a Unix socket in `folder` for each name, until disposed of. Linux only. */
export function listenIn(folder: string, handlers: Map<string, Handler>, onError: (error: Error) => void): Disposable {
  // A socket's path may have only 108 bytes, and the session root's may be longer.
  const descriptor = openSync(folder, 'r');
  const servers = [...handlers].map(([name, handler]) => {
    const file = `/proc/self/fd/${descriptor}/${name}`;
    rmSync(file, { force: true });
    return serverFor(handler).on('error', onError).listen(file);
  });
  return {
    [Symbol.dispose]() {
      for (const server of servers) server.close();
      closeSync(descriptor);
    },
  };
}
