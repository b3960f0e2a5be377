import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { AddressInfo, Server, Socket } from 'node:net';
import path from 'node:path';
import { logFailure } from '../../common/debug.ts';
import { covers, isLoopback, splitHost } from '../../common/hosts.ts';
import { lazy } from '../../common/lazy.ts';
import type { Facts, Ruling } from '../../guard/supervisor/question.ts';
import { forwarderPrefix, withProxy } from '../../network/launch.ts';
import { missedServices } from '../../network/missed.ts';
import { Policy } from '../../network/policy.ts';
import { defaultRegistries } from '../../network/registries.ts';
import { forwardTo, type Handler, listenIn, serverFor } from '../../network/sockets.ts';
import { proxyFor } from '../../relay/proxy.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { scrubEnvironment } from '../../secrets/environment.ts';
import type { Settings } from '../../settings/settings.ts';
import { ensureFile, writing } from '../../store/files.ts';
import type { Layout } from '../../store/layout.ts';
import { Halt } from '../halt.ts';
import type { Run } from '../run.ts';
import { WorkspaceHosts } from './known-hosts.ts';

/** On a sandbox's own loopback. It lies above the ports that Linux hands out, and that dev servers choose. */
const PROXY_PORT = 61_873;
/** Without a loopback of its own, each agent has a port on the machine's. A child whose port has gone is replaced. */
const MOST_IDLE_PORTS = 32;

/** Gets a ruling, and withdraws the question when `signal` aborts. */
export type Ask = (id: string, facts: Facts, signal: AbortSignal) => Promise<Ruling & { by: string }>;

/** How an agent's sandboxes reach the outside. */
export interface Routes {
  hosts: WorkspaceHosts;
  relay: string;
  proxyPort: number;
  /** Loopback hosts that are reached at their usual address. */
  forwarded: string[];
  /** The same for the project's registries, which only serve downloads. */
  registries: string[];
  /** Holds the forwarder and its sockets, where the sandbox has its own loopback. */
  folder?: string;
}

interface NetworkParts {
  settings: Settings;
  layout: Layout;
  relay(): Promise<{ url: string }>;
  bash(): string;
  /** The file of the bundled forwarder. */
  forwarder: string;
}

const onLoopback = (hosts: string[]) =>
  [...new Set(hosts)].filter((host) => isLoopback(splitHost(host).name)).toSorted();
const portOf = (host: string) => splitHost(host).port ?? 0;
const proxyHost = ({ proxyPort }: Routes) => `127.0.0.1:${proxyPort}`;

/** The ways out of the sandboxes. They lead somewhere only while their agent has a run. */
export class Network {
  readonly #attended = new Map<string, { routes: Routes; proxy: Handler }>();
  readonly #ports = new Map<string, Promise<Server>>();
  readonly #defaults = new Map<string, Promise<string[]>>();
  readonly #forwarder = lazy(() => readFileSync(this.parts.forwarder, 'utf8'));

  constructor(private readonly parts: NetworkParts) {}

  /** Nothing where the network is not limited. During a run, every site of the agent gets that run's routes. */
  async routes(agent: { id: string; workspace: string }, { kind }: Sandbox): Promise<Routes | undefined> {
    const { settings, layout } = this.parts;
    if (kind === 'none' || settings.network.includes('open')) return undefined;
    const current = this.#attended.get(agent.id);
    if (current) return current.routes;

    const relay = new URL((await this.parts.relay()).url).host;
    const hosts = new WorkspaceHosts(settings, layout, agent.workspace);
    const forwarded = onLoopback([...hosts.user, ...hosts.remembered]);
    if (kind !== 'bubblewrap')
      return { hosts, relay, forwarded, registries: [], proxyPort: await this.#port(agent.id) };

    const registries = onLoopback(hosts.project).filter(
      (host) => ![relay, ...forwarded].some((one) => covers(one, host)),
    );
    let proxyPort = PROXY_PORT;
    while ([relay, ...forwarded, ...registries].map(portOf).includes(proxyPort)) proxyPort++;
    return { hosts, relay, forwarded, registries, proxyPort, folder: layout.agent(agent.id).network };
  }

  /** What a sandbox needs for these routes. `prefix` goes inside it, before the command. */
  equip(routes: Routes, env: Record<string, string>) {
    const { relay, forwarded, registries, proxyPort, folder } = routes;
    const hosts = [relay, proxyHost(routes), ...forwarded, ...registries];
    const common = { network: { loopbackPorts: hosts.map(portOf) }, env: withProxy(env, proxyPort) };
    if (!folder) return { ...common, readable: [], prefix: [] };
    // The package's own folder may be hidden, or lie in the project, whose copy is empty at first.
    const script = path.join(folder, 'forwarder.cjs');
    ensureFile(script, this.#forwarder());
    return {
      ...common,
      readable: [folder, process.execPath],
      prefix: forwarderPrefix(this.parts.bash(), script, hosts),
    };
  }

  /** Opens the routes for a run that works in `workFolder`. Disposal cuts its connections and withdraws its questions. */
  attend(routes: Routes, run: Run, ask: Ask, workFolder: string): Disposable {
    const { hosts, relay, forwarded, registries, folder } = routes;
    const ended = new AbortController();
    const block = (host: string) => ended.signal.aborted || run.emit({ type: 'blocked', host: run.clean(host) });
    const policy = new Policy(hosts, {
      defaults: () => this.#defaultsFor(hosts.root),
      ask: (host) => this.#ask(host, hosts, run, ask, ended.signal),
      onRefused: block,
      resolve: (name) => lookup(name, { all: true }),
    });
    const serve = lazy(async () =>
      (await import('../../network/proxy.ts')).openProxy(policy, (url) => proxyFor(url, this.parts.settings.env)),
    );

    const sockets = new Set<Socket>();
    const forThisRun =
      (handler: Handler): Handler =>
      (socket) => {
        sockets.add(socket.on('close', () => sockets.delete(socket)));
        handler(socket);
      };
    const proxied = (registry?: string) =>
      forThisRun((socket) => {
        const handed = serve().then((handle) => socket.destroyed || handle(socket, registry));
        handed.catch((error) => socket.destroy(error));
      });

    const finish = hosts.watch(run.id);
    const handlers = new Map([
      [proxyHost(routes), proxied()],
      ...forwarded.map((host) => [host, forThisRun(forwardTo(host))] as const),
      ...registries.map((host) => [host, proxied(host)] as const),
      // A child keeps its connection to the relay for the next run. Between runs, the relay refuses its token.
      [relay, forwardTo(relay)],
    ]);
    const fail = ({ message }: Error) =>
      run.halt(Halt.from(`The sandbox's sockets failed (${message}). Put GSA_SESSION_ROOT on a local disk.`));
    let listening: Disposable | undefined;
    if (folder) {
      writing(path.join(folder, relay), () => {
        listening = listenIn(folder, handlers, fail);
      });
    }
    this.#attended.set(run.agent.id, { routes, proxy: proxied() });

    return {
      [Symbol.dispose]: () => {
        this.#attended.delete(run.agent.id);
        listening?.[Symbol.dispose]();
        for (const socket of sockets) socket.destroy();
        const missed = folder ? missedServices(run.record.verification?.output ?? '') : [];
        const isClosed = (host: string) => ![...handlers.keys()].some((open) => covers(open, host));
        for (const host of [...policy.unanswered, ...missed.filter(isClosed)]) block(host);
        ended.abort();
        run.tryWrite(() => finish(workFolder, run.record.changedFiles));
      },
    };
  }

  async #ask(host: string, hosts: WorkspaceHosts, run: Run, ask: Ask, ended: AbortSignal): Promise<boolean> {
    ended.throwIfAborted();
    const id = `connect ${host}`;
    const concern = `A command wants to connect to ${host}, which is not a known package registry. It could send the project's files there.`;
    const facts = { tool: 'Network', host, rule: 'unknown-host', concern, workspace: run.agent.workspace };
    const { allow, remember, by, reason = '' } = await ask(id, facts, ended);
    ended.throwIfAborted();
    run.log({ type: 'verdict', id, decision: allow ? 'allow' : 'deny', by, reason });
    if (allow && remember) run.tryWrite(() => hosts.remember(host));
    return allow;
  }

  #defaultsFor(project: string): Promise<string[]> {
    const { env, home } = this.parts.settings;
    const found = this.#defaults.get(project) ?? defaultRegistries(scrubEnvironment(env, []), home, project);
    this.#defaults.set(project, found);
    return found;
  }

  async #port(agentId: string): Promise<number> {
    const listen = async () => {
      const server = serverFor((socket) => (this.#attended.get(agentId)?.proxy ?? (() => socket.destroy()))(socket));
      await once(server.listen(0, '127.0.0.1'), 'listening');
      return server;
    };
    const server = this.#ports.get(agentId) ?? listen();
    this.#ports.delete(agentId);
    this.#ports.set(agentId, server);
    for (const id of [...this.#ports.keys()].filter((id) => !this.#attended.has(id)).slice(0, -MOST_IDLE_PORTS)) {
      this.#ports.get(id)?.then((oldest) => oldest.close(), logFailure('closing a port'));
      this.#ports.delete(id);
    }
    return ((await server).address() as AddressInfo).port;
  }
}
