import http from 'node:http';
import https from 'node:https';
import { BlockList, isIP } from 'node:net';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import type { Environment } from '../common/programs.ts';
import { Fault } from './faults.ts';

const KEEP_ALIVE = { keepAlive: true, timeout: 60_000 };

const variable = (env: Environment, name: string) => env[name.toLowerCase()]?.trim() || env[name]?.trim();
const unbracketed = (host: string) => host.replace(/^\[|\]$/g, '');

function inSubnet(host: string, network: string, bits: number): boolean {
  const version = isIP(network);
  if (!version || isIP(host) !== version || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const subnet = new BlockList();
  subnet.addSubnet(network, bits, family);
  return subnet.check(host, family);
}

/** Whether one entry of `NO_PROXY` covers an address: `*`, a subnet, or a host with its subdomains and maybe a port. */
function exempts(entry: string, url: URL): boolean {
  const host = unbracketed(url.hostname);
  if (entry === '*' || entry === host) return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return inSubnet(host, network, Number(bits));
  const [, name = '', port] = /^(?:\*?\.)?(.*?)(?::(\d+))?$/.exec(entry) ?? [];
  if (port && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) return false;
  return name !== '' && `.${host}`.endsWith(`.${unbracketed(name)}`);
}

/** The proxy that `env` sets for an address. The libraries for this read only `process.env`. */
export function proxyFor(url: URL, env: Environment): URL | undefined {
  const names = url.protocol === 'https:' ? ['HTTPS_PROXY', 'HTTP_PROXY'] : ['HTTP_PROXY', 'HTTPS_PROXY'];
  const name = names.find((candidate) => variable(env, candidate));
  const exceptions =
    variable(env, 'NO_PROXY')
      ?.toLowerCase()
      .split(/[,\s]+/) ?? [];
  if (!name || exceptions.some((entry) => exempts(entry, url))) return undefined;

  const value = variable(env, name) ?? '';
  const proxy = value.includes('://') ? value : `http://${value}`;
  if (URL.canParse(proxy) && /^https?:/i.test(proxy)) return new URL(proxy);
  // The value is not shown, since it may hold a password.
  throw new Fault('rejected', `${name} must be an http:// or https:// URL: correct it, or list the host in NO_PROXY`);
}

/** A pool of connections to one address. */
export function agentFor(url: URL, env: Environment): http.Agent {
  const proxy = proxyFor(url, env);
  const secure = url.protocol === 'https:';
  if (!proxy) return new (secure ? https : http).Agent(KEEP_ALIVE);
  return secure ? new HttpsProxyAgent(proxy, KEEP_ALIVE) : new HttpProxyAgent(proxy, KEEP_ALIVE);
}
