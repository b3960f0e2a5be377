import { once } from 'node:events';
import { createServer } from 'node:http';
import { onTestFinished } from 'vitest';

/** A server on loopback that notes each request. `answer` gives the body. */
export async function service(answer = (_request) => 'served', address = '127.0.0.1') {
  const received = [];
  const server = createServer((request, response) => {
    received.push(`${request.method} ${request.url}`);
    response.end(answer(request));
  });
  await once(server.listen(0, address), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const { port } = server.address();
  return { server, port, received, host: `${address}:${port}`, url: `http://${address}:${port}` };
}
