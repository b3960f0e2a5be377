/**
 * Runs inside a sandbox, and joins ports on its loopback to the Unix sockets in this file's folder, which are named
 * `host:port`. It has no say in where they lead. Its arguments are the sockets' names. It prints `ready` and closes
 * its output once it listens.
 */
import { closeSync, openSync, writeSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import path from 'node:path';
import { splice } from './splice.ts';

const [, script = '', ...hosts] = process.argv;
// A socket's path may have only 108 bytes, so they are named from their folder.
process.chdir(path.dirname(script));
// Agents stop their dev servers with `pkill node`.
process.title = 'gsa-forwarder';

const listening = hosts.flatMap((host) => {
  const [, name = '', port] = /^\[?(.*?)\]?:(\d+)$/.exec(host) ?? [];
  const addresses = ['localhost', '127.0.0.1', '::1'].includes(name) ? ['127.0.0.1', '::1'] : [name];
  return addresses.map(
    (address) =>
      new Promise((resolve) =>
        createServer({ allowHalfOpen: true, noDelay: true }, (client) =>
          splice(client, connect({ path: `./${host}`, allowHalfOpen: true })),
        )
          // There may be no IPv6, and two names may stand for one port.
          .on('error', resolve)
          .listen(Number(port), address, () => resolve(undefined)),
      ),
  );
});
void Promise.all(listening).then(() => {
  writeSync(1, 'ready');
  closeSync(1);
  // Otherwise a socket would get this number, and libuv never closes a standard one.
  openSync('/dev/null', 'w');
});
