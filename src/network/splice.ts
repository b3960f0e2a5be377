import type { Socket } from 'node:net';

/** Joins two half-open sockets. `pipeline` would drop what one has yet to send when the other closes. */
export function splice(one: Socket, other: Socket): void {
  for (const [from, to] of [
    [one, other],
    [other, one],
  ] as const) {
    from.pipe(to);
    from.on('error', () => from.destroy()).on('close', () => to.destroySoon());
  }
}
