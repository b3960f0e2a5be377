/** Hosts are written `name:port`, in lower case and with IPv6 in brackets. A pattern may omit the port or start with `*.`. */
import { BlockList, isIPv6 } from 'node:net';
import { lazy } from './lazy.ts';

const DEFAULT_PORTS: Record<string, string> = { 'http:': '80', 'https:': '443' };
const NAME = /^(?:\[[\da-f:]+\]|(?:\*\.)?[\w-]+(?:\.[\w-]+)*)$/;
const LOCALHOST = ['localhost', '127.0.0.1', '[::1]'];

/** A host, `host:port` or URL as a pattern, or nothing if it is none of these. */
export function parseHost(text: string): string | undefined {
  const written = isIPv6(text) ? `[${text}]` : text;
  const [, scheme = '', rest] = /^(?:([a-z][\w+.-]*:)\/\/)?(.*)$/is.exec(written) ?? [];
  // One scheme keeps every port as written, and another gives names and addresses their one spelling.
  if (!URL.canParse(`any://${rest}`) || !URL.canParse(`http://${rest}`)) return undefined;
  const port = new URL(`any://${rest}`).port || DEFAULT_PORTS[scheme.toLowerCase()];
  const { hostname, pathname } = new URL(`http://${rest}`);
  const name = hostname.replace(/\.$/, '');
  if (!NAME.test(name) || name.length > 253 || port === '0' || (!scheme && pathname !== '/')) return undefined;
  return port ? `${name}:${port}` : name;
}

/** The name comes without brackets, as sockets take it. */
export function splitHost(host: string): { name: string; port?: number } {
  const [, name = '', port] = /^(.*?)(?::(\d+))?$/.exec(host) ?? [];
  return { name: name.replace(/^\[|\]$/g, ''), port: port ? Number(port) : undefined };
}

export function covers(pattern: string, host: string): boolean {
  const [wide, narrow] = [pattern, host].map((text) => {
    const alias = LOCALHOST.find((name) => text.startsWith(`${name}:`));
    return splitHost(alias ? text.replace(alias, 'localhost') : text);
  });
  if (!wide || !narrow || (wide.port && wide.port !== narrow.port)) return false;
  return wide.name.startsWith('*.') ? narrow.name.endsWith(wide.name.slice(1)) : wide.name === narrow.name;
}

const family = (address: string) => (isIPv6(address) ? 'ipv6' : 'ipv4');

function subnets(text: string): (address: string) => boolean {
  const list = lazy(() => {
    const made = new BlockList();
    for (const [address = '', bits] of text.split(' ').map((subnet) => subnet.split('/')))
      made.addSubnet(address, Number(bits), family(address));
    return made;
  });
  return (address) => list().check(address, family(address));
}

const inLoopback = subnets('127.0.0.0/8 ::1/128');
export const isLoopback = (name: string): boolean => name === 'localhost' || inLoopback(name);

/** Unspecified and link-local addresses, and those at which clouds hand a machine its credentials. */
export const isReserved = subnets(
  '0.0.0.0/8 ::/128 169.254.0.0/16 fe80::/10 fd00:ec2::/32 fd20:ce::254/128 100.100.100.200/32 168.63.129.16/32 192.0.0.192/32',
);

/** Why an entry of `GSA_NETWORK` cannot be used. */
export function hostProblem(text: string): string | undefined {
  const host = parseHost(text);
  if (!host) return 'must be open, or hosts such as example.com, *.example.com or localhost:5432';
  const { name, port } = splitHost(host);
  return isLoopback(name) && !port ? `must give ${host} a port, such as ${host}:5432` : undefined;
}
