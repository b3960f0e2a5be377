import { textOf } from '../common/files.ts';

const REFUSED = /refused|(?:failed|unable|could ?n[o']t) (?:to )?connect/i;
const LOOPBACK_PORT = /(?:localhost|127\.0\.0\.1|::1)["')\],]*(?::| port )(\d+)/g;

/**
 * The services on this machine's loopback that a command's output says it could not reach. Such a connection ends on
 * the sandbox's own loopback, so the proxy never sees it.
 */
export function missedServices(output: string): string[] {
  const ports = REFUSED.test(output) ? [...output.matchAll(LOOPBACK_PORT)].map(([, port]) => Number(port)) : [];
  if (ports.length === 0) return [];
  // State 0A is LISTEN.
  const table = textOf('/proc/net/tcp') + textOf('/proc/net/tcp6');
  const listening = [...table.matchAll(/^ *\d+: \w+:(\w+) \S+ 0A /gm)].map(([, port = '']) =>
    Number.parseInt(port, 16),
  );
  return [...new Set(ports)].filter((port) => listening.includes(port)).map((port) => `localhost:${port}`);
}
