/** All that depends on the inner workings of `@anthropic-ai/sandbox-runtime`, which is why its version is pinned. */
// The package's main entry is a singleton with a proxy of its own. Its profile builder stands alone.
import {
  type MacOSSandboxParams,
  wrapCommandWithSandboxMacOS,
} from '@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js';
import { isInside } from '../common/paths.ts';
import { SYSTEM_FOLDERS } from '../common/programs.ts';
import type { PathRule } from './rules.ts';

export interface ProfileRequest {
  /** Parents first. */
  rules: Pick<PathRule, 'path' | 'access'>[];
  /** Globs for what may be read and written besides. No rule may lie in one. */
  openPatterns: string[];
  /** Globs that are taken out of those again. */
  closedPatterns: string[];
  /** Globs for what may be written, and is not revealed. */
  writePatterns: string[];
  /** Without them, the network is open. */
  loopbackPorts?: number[];
}

const DEVICES = ['/dev/null', '/dev/zero', '/dev/stdout', '/dev/stderr', '/dev/fd', '/dev/dtracehelper'];
const RESOLVER = '/private/var/run/mDNSResponder';

const pathsOf = (rules: ProfileRequest['rules']) => rules.map((rule) => rule.path);
const isBelow = (folder: string, target: string) => folder !== target && isInside(folder, target);

/** A glob that matches this path alone, if one can be written. */
export function exactGlob(target: string): string | undefined {
  return /^[^*?[\]]*[a-z\d]$/i.test(target) ? `${target.slice(0, -1)}[${target.at(-1)}]` : undefined;
}

/**
 * The library hides, reveals, and then hides again whatever lies in something revealed. That last step spares deeper
 * rules only for a glob. Where none can be written, they stay hidden.
 */
function readConfig({ rules, openPatterns, closedPatterns }: ProfileRequest): MacOSSandboxParams['readConfig'] {
  const hidden = pathsOf(rules.filter(({ access }) => access === 'hidden'));
  const accessAbove = (target: string) => rules.findLast((rule) => isBelow(rule.path, target))?.access;
  const revealed = pathsOf(rules.filter(({ path, access }) => access !== 'hidden' && accessAbove(path) === 'hidden'));
  const isBetween = (target: string) =>
    revealed.some((above) => isBelow(above, target)) && revealed.some((below) => isBelow(target, below));
  const globFor = (target: string) => (isBetween(target) ? exactGlob(target) : undefined);
  return {
    denyOnly: [...hidden.flatMap((target) => globFor(target) ?? []), ...closedPatterns],
    literalDenyOnly: hidden.filter((target) => !globFor(target)),
    allowWithinDeny: openPatterns,
    literalAllowWithinDeny: revealed,
  };
}

/** A denial of writing is final in the library, so a writable path in a closed one in a writable one stays closed. */
function writeConfig(request: ProfileRequest, writable: string[]): MacOSSandboxParams['writeConfig'] {
  const closed = pathsOf(request.rules.filter(({ access }) => access !== 'write'));
  return {
    allowOnly: [...request.openPatterns, ...request.writePatterns],
    literalAllowOnly: [...DEVICES, ...writable],
    denyWithinAllow: request.closedPatterns,
    literalDenyWithinAllow: closed.filter((target) => writable.some((folder) => isBelow(folder, target))),
    // Here this opens nothing. It leaves out the library's denials below the server's own current folder, which may be
    // `/` and would then keep `git init` and packages with a `.vscode` out of a copy. Our rules name the control files.
    allowByDefault: true,
  };
}

/** What the library has no option for. */
function additions({ loopbackPorts }: ProfileRequest, writable: string[]): string[] {
  const each = (filter: string) => writable.map((folder) => `(${filter} ${JSON.stringify(folder)})`);
  // A writable folder could otherwise be swapped for a link, which the next command's rules would follow.
  const pins = each('literal').map((filter) => `(deny file-write-unlink ${filter})`);
  // Its option for listening also opens every service on the machine's loopback.
  if (loopbackPorts) return [...pins, '(allow network-bind network-inbound (local ip "localhost:*"))'];
  // Its open network includes the sockets of Docker and the SSH agent.
  return [
    ...pins,
    '(allow system-socket (socket-domain AF_UNIX))',
    '(deny network-outbound (remote unix-socket (path-regex #"^/")))',
    ...[`(path-literal "${RESOLVER}")`, ...each('subpath')].map(
      (filter) => `(allow network-outbound (remote unix-socket ${filter}))`,
    ),
  ];
}

/** The library gives a shell command with the profile as its last quoted word. */
function libraryProfile(options: Omit<MacOSSandboxParams, 'command'>): string {
  const serverEnv = process.env;
  // It runs `which`, and the server's PATH may lead into a project.
  process.env = { PATH: SYSTEM_FOLDERS.join(':') };
  try {
    const command = wrapCommandWithSandboxMacOS({ ...options, command: 'true', binShell: '/bin/sh' });
    const quoted = / -p '(\(version 1\).*)' \S+ -c true$/s.exec(command)?.[1];
    if (!quoted) throw new Error('sandbox-runtime gave no profile.');
    return quoted.replaceAll(`'"'"'`, "'");
  } finally {
    process.env = serverEnv;
  }
}

export function seatbeltProfile(request: ProfileRequest): string {
  const writable = pathsOf(request.rules.filter(({ access }) => access === 'write'));
  const profile = libraryProfile({
    readConfig: readConfig(request),
    writeConfig: writeConfig(request, writable),
    needsNetworkRestriction: request.loopbackPorts !== undefined,
    allowLocalPorts: request.loopbackPorts ?? [],
    allowUnixSockets: writable,
    // The system's service that checks certificates. Go and pip reach no registry without it.
    enableWeakerNetworkIsolation: true,
  });
  return [profile, ...additions(request, writable)].join('\n');
}
