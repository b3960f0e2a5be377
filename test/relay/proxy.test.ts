import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { proxyFor } from '../../src/relay/proxy.ts';
import { KEYS, setUp } from './harness.ts';

/** A forward proxy that asks for a password before any tunnel. */
async function startProxy() {
  const seen = [];
  const server = createServer((incoming, response) => {
    seen.push(incoming);
    const forward = request(incoming.url, { method: incoming.method, headers: incoming.headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(forward);
  });
  server.on('connect', (incoming, socket) => {
    seen.push(incoming);
    socket.on('error', () => {}).end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { host: `127.0.0.1:${server.address().port}`, seen };
}

test.each([
  ['https://api.z.ai', '', true],
  ['http://127.0.0.1:8000', '', true],
  ['https://api.z.ai', '*', false],
  ['https://api.z.ai', 'example.com, Z.AI', false],
  ['https://api.z.ai', '.z.ai', false],
  ['https://api.z.ai', '*.z.ai:443', false],
  ['https://api.z.ai', 'z.ai:8443', true],
  ['https://xyz.ai', 'z.ai,,', true],
  ['http://10.1.2.3', '10.0.0.0/8', false],
  ['http://11.1.2.3', '10.0.0.0/8,10.0.0.0/99', true],
  ['http://[::1]:8000', '::1', false],
  ['http://[::1]:8000', '[::1]:8000', false],
])('%s with NO_PROXY="%s" is proxied: %s', (url, no_proxy, proxied) => {
  const proxy = proxyFor(new URL(url), { HTTPS_PROXY: 'proxy:3128', no_proxy });
  expect(proxy?.href).toBe(proxied ? 'http://proxy:3128/' : undefined);
});

test.each([
  [undefined, 2],
  ['127.0.0.1', 0],
])('with NO_PROXY=%s, %s requests to a provider on loopback use the proxy', async (NO_PROXY, count) => {
  const proxy = await startProxy();
  const { ask } = await setUp({ env: { http_proxy: `http://${proxy.host}`, NO_PROXY } });
  for (let step = 0; step < 2; step++) expect((await ask()).text).toBe('Done.');
  expect(proxy.seen).toHaveLength(count);
});

test('https is tunnelled, and a proxy that refuses is named without its password', async () => {
  const proxy = await startProxy();
  const env = { HTTPS_PROXY: `http://me:hunter2@${proxy.host}`, GSA_BASE_URL: `https://${proxy.host}` };
  const { ask, lease } = await setUp({ env });
  await ask();
  expect(proxy.seen).toMatchObject([
    { method: 'CONNECT', headers: { 'proxy-authorization': 'Basic bWU6aHVudGVyMg==' } },
  ]);
  expect(JSON.stringify(proxy.seen[0].headers)).not.toContain(KEYS.glm);
  expect(lease.failure.message).toContain('HTTPS_PROXY');
  expect(lease.failure.message).not.toContain('hunter2');
});

test('a proxy that cannot be used is not bypassed', async () => {
  const { ask, lease, requests } = await setUp({ env: { HTTP_PROXY: 'socks5://me:hunter2@proxy' } });
  await ask();
  expect(lease.failure.message).toContain('HTTP_PROXY must be');
  expect(requests).toEqual([]);
});
