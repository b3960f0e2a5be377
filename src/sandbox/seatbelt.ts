import path from 'node:path';
import { policyFor } from './policy.ts';
import { type PathRule, request, resolveRules } from './rules.ts';
import type { Confinement, Wrapper } from './sandbox.ts';

const quoted = (text: string) => `"${text.replace(/["\\]/g, '\\$&')}"`;

/** Services that would start a program outside the sandbox, or hand over the clipboard. */
const SERVICES = [
  'com.apple.coreservices.launchservicesd',
  'com.apple.coreservices.appleevents',
  'com.apple.lsd.open',
  'com.apple.pasteboard.1',
];

/** Of the rules that match an operation, the last one decides. */
const PREAMBLE = [
  '(version 1)',
  '(allow default)',
  '(deny file-write*)',
  '(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|dtracehelper|stdout|stderr|fd/[0-9]+)$"))',
  '(deny signal process-info*)',
  '(allow signal process-info* (target same-sandbox))',
  '(deny sysctl-read (sysctl-name-prefix "kern.procargs"))',
  '(deny appleevent-send lsopen job-creation)',
  `(deny mach-lookup ${SERVICES.map((name) => `(global-name ${quoted(name)})`).join(' ')})`,
  '(deny network-outbound (remote unix-socket (path-regex #"^/")))',
];

/** Name look-ups go through this socket and file, which lie in a hidden folder. */
const RESOLVER = [
  '(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))',
  '(allow file-read* (literal "/private/var/run/mDNSResponder") (literal "/private/var/run/resolv.conf"))',
  '(allow file-read-metadata (literal "/private/var/run"))',
];

function foldersAbove(target: string): string[] {
  const parent = path.dirname(target);
  return parent === target ? [] : [parent, ...foldersAbove(parent)];
}

function linesFor({ path: target, access }: PathRule): string[] {
  const filter = `(subpath ${quoted(target)})`;
  const sockets = `network-outbound (remote unix-socket ${filter})`;
  if (access === 'hidden') return [`(deny file-read* file-write* ${filter})`, `(deny ${sockets})`];
  if (access === 'read') return [`(allow file-read* ${filter})`, `(deny file-write* ${filter})`];
  return [
    `(allow file-read* file-write* ${filter})`,
    `(allow ${sockets})`,
    `(deny file-write-unlink (literal ${quoted(target)}))`,
  ];
}

export function withSeatbelt(program: string, confinement: Confinement): Wrapper {
  const { requests, env, npmrc } = policyFor(confinement, confinement.temp);
  const rules = resolveRules([...requests, ...request('reveal', npmrc ? [npmrc] : [])]);
  // Resolving a path looks at each folder above it, hidden or not.
  const passages = new Set(
    rules.filter(({ access }) => access !== 'hidden').flatMap((rule) => foldersAbove(rule.path)),
  );
  const profile = [
    ...PREAMBLE,
    ...rules.flatMap(linesFor),
    `(allow file-read-metadata ${[...passages].map((folder) => `(literal ${quoted(folder)})`).join(' ')})`,
    ...RESOLVER,
  ].join('\n');

  // Nothing can be mounted over a file here, so npm is pointed at the copy.
  if (npmrc) env.npm_config_userconfig = npmrc;
  return { prefix: [program, '-p', profile], env, identities: [] };
}
