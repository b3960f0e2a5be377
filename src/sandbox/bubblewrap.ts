import { readlinkSync } from 'node:fs';
import path from 'node:path';
import { entriesOf, statOf } from '../common/files.ts';
import { isInside, realPath } from '../common/paths.ts';
import { cacheOverlay, canOverlayCaches, overlayArguments } from './overlays.ts';
import { policyFor } from './policy.ts';
import { type PathRequest, type PathRule, request, resolveRules } from './rules.ts';
import type { Confinement, Mount, Wrapper } from './sandbox.ts';
import { standIn } from './stand-ins.ts';

const TMP = '/tmp';
const RESOLVER = '/etc/resolv.conf';

/** The resolver's settings, which are usually a link into the hidden `/run`. */
function resolver(): PathRequest[] {
  const isLink = realPath(RESOLVER) !== RESOLVER;
  return isLink ? request('reveal', [path.resolve('/etc', readlinkSync(RESOLVER))]) : [];
}

/** Every folder and file that is mounted in the sandbox, parents first. */
function rulesFor(confinement: Confinement, requests: PathRequest[]): PathRule[] {
  const rules = resolveRules([...request('hidden', [TMP]), ...resolver(), ...requests]);
  // Mount points must not be made in the private /tmp, where a command could swap their parents for links.
  const parents = [...rules.map((rule) => rule.path), `${confinement.home}/`]
    .map((target) => /^\/tmp\/[^/]+(?=\/)/.exec(target)?.[0] ?? '')
    .filter((parent) => parent && !rules.some((rule) => rule.path === parent));
  const covers = [...new Set(parents)].flatMap((parent): PathRule[] => {
    const stats = statOf(parent);
    return stats ? [{ path: parent, access: 'hidden', stats }] : [];
  });
  return [...covers, ...rules.filter((rule) => rule.path !== TMP)];
}

function mountArguments(mount: Mount): string[] {
  return 'source' in mount ? ['--ro-bind-try', mount.source, mount.target] : overlayArguments(mount);
}

/** The root is built anew, so that no mount point depends on a top folder that may vanish. */
function rootFor(rules: PathRule[]): string[] {
  const replaced = new Set(['/dev', '/proc', TMP, ...rules.map((rule) => rule.path)]);
  return entriesOf('/').flatMap((entry) => {
    const top = `/${entry.name}`;
    if (replaced.has(top)) return [];
    return entry.isSymbolicLink() ? ['--symlink', realPath(top), top] : ['--ro-bind-try', top, top];
  });
}

/** Whether a hidden path lies in the new root or in another hidden folder, where the sandbox makes it up. */
const isMadeUp = (rule: PathRule, rules: PathRule[]) =>
  rule.access === 'hidden' &&
  (path.dirname(rule.path) === '/' ||
    rules.findLast((above) => above !== rule && isInside(above.path, rule.path))?.access === 'hidden');

function mountsFor(rules: PathRule[], overlaid: string[], confinement: Confinement): string[] {
  const { sessionRoot, copy: view } = confinement;
  // Whatever has vanished since the policy was made is left out.
  const mounts = rules.flatMap((rule) => {
    const { path: target, access, stats, link, standIn: copy, source = target } = rule;
    if (link) return ['--symlink', link, target];
    if (access === 'write') return ['--bind-try', source, target];
    if (access === 'read') return ['--ro-bind-try', target, target];
    if (stats.isDirectory()) return [isMadeUp(rule, rules) ? '--dir' : '--tmpfs', target];
    return ['--ro-bind', copy ?? standIn(sessionRoot, ''), target];
  });
  // Hidden folders become read-only last, once the mount points in them are made.
  const hiddenFolders = rules.filter(
    (rule) => rule.access === 'hidden' && rule.stats.isDirectory() && !isMadeUp(rule, rules),
  );
  return [
    ...mounts,
    ...overlaid.flatMap((cache) => cacheOverlay(cache, confinement)),
    ...(view?.mounts ?? []).flatMap(mountArguments),
    ...hiddenFolders.flatMap((rule) => ['--remount-ro', rule.path]),
    ...['--remount-ro', '/'],
  ];
}

/** Root keeps no capability, except those it needs to work in another user's folder. They cannot lift a mount. */
function capabilities({ workspace }: Confinement): string[] {
  const isGuest = process.getuid?.() === 0 && statOf(workspace)?.uid !== 0;
  const kept = isGuest ? ['CAP_DAC_OVERRIDE', 'CAP_FOWNER'] : [];
  return ['--cap-drop', 'ALL', ...kept.flatMap((capability) => ['--cap-add', capability])];
}

export function withBubblewrap(program: string, confinement: Confinement): Wrapper {
  const canOverlay = (folders: string[]) => canOverlayCaches(program, confinement.sessionRoot, folders);
  const { requests, env, overlaid } = policyFor(confinement, TMP, { canOverlay });
  const rules = rulesFor(confinement, requests);
  const prefix = [
    ...[program, '--die-with-parent', '--new-session', '--unshare-pid', '--unshare-ipc', ...capabilities(confinement)],
    ...(confinement.network ? ['--unshare-net'] : []),
    ...rootFor(rules),
    ...['--dev', '/dev', '--proc', '/proc', '--bind', confinement.temp, TMP],
    ...mountsFor(rules, overlaid, confinement),
    ...(confinement.denied?.covers ?? []).flatMap(mountArguments),
    ...['--chdir', confinement.cwd, '--'],
  ];
  // As root, tar would try to give files to their first owners, and fail.
  if (process.getuid?.() === 0) env.TAR_OPTIONS ??= '--no-same-owner';

  // A mount holds on to a file, not to its name, unless the name is one that the sandbox made itself.
  const identities = [
    ...rules.filter((rule) => !rule.link && !isMadeUp(rule, rules)).map(({ stats }) => stats),
    ...(confinement.copy?.mounts ?? []).map((mount) => statOf('source' in mount ? mount.source : mount.target)),
  ].map((stats) => [stats?.ino, stats?.birthtimeMs]);
  return { prefix, env, identities };
}
