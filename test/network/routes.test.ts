import { once } from 'node:events';
import { get } from 'node:http';
import { expect, test } from 'vitest';
import { Network } from '../../src/run/site/network.ts';
import { Layout } from '../../src/store/layout.ts';
import { scratch } from '../support/scratch.ts';
import { service } from './servers.ts';

test("on a shared loopback, as on macOS, each agent's port leads out only during its run", async () => {
  const [home, allowed, relay] = [scratch({ 'app/a': '' }), await service(), await service()];
  const settings = { env: {}, home, network: [allowed.host] };
  const network = new Network({ settings, layout: new Layout(`${home}/sessions`), relay: async () => relay });
  const [agent, other] = ['a', 'b'].map((id) => ({ id, workspace: `${home}/app` }));
  const routesOf = (whose) => network.routes(whose, { kind: 'sandbox-exec' });
  const through = async (whose) => {
    const request = get({
      host: '127.0.0.1',
      port: (await routesOf(whose)).proxyPort,
      path: allowed.url,
      agent: false,
    });
    return once(request, 'response').then(
      ([response]) => response.resume().statusCode,
      () => 'closed',
    );
  };

  const routes = await routesOf(agent);
  expect(network.equip(routes, {}).network.loopbackPorts).toEqual([relay.port, routes.proxyPort, allowed.port]);
  expect(await through(agent)).toBe('closed');
  const run = { id: 'a-1', agent, record: { changedFiles: [] }, tryWrite: (write) => write() };
  const attended = network.attend(routes, run, async () => ({ allow: false }), agent.workspace);
  expect({ own: await through(agent), others: await through(other) }).toEqual({ own: 200, others: 'closed' });
  attended[Symbol.dispose]();
  expect(await through(agent)).toBe('closed');
  expect((await routesOf(agent)).proxyPort).toBe(routes.proxyPort);
});
