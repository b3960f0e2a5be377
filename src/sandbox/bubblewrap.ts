import { readlinkSync } from 'node:fs';
import path from 'node:path';
import { namesIn, statOf } from '../common/files.ts';
import { isInside, realPath } from '../common/paths.ts';
import { CREDENTIAL_STORES } from '../common/protected-paths.ts';
import { homesOf } from './hidden.ts';
import { overlayArguments } from './overlays.ts';
import { policyFor } from './policy.ts';
import { type PathRequest, type PathRule, request, resolveRules } from './rules.ts';
import type { Confinement, Mount, Wrapper } from './sandbox.ts';
import { standIn } from './stand-ins.ts';

const TMP = '/tmp';
const RESOLVER = '/etc/resolv.conf';

/** The loose files in a home folder that toolchains read. */
const TOOL_SETTINGS =
  /^\.(?:git(?:config|ignore|attributes|message).*|tool-versions|[a-z]+-version|nvmrc|editorconfig|condarc|gemrc|bazelrc|mavenrc|asdfrc|mise\.toml|pydistutils\.cfg|prettierrc.*|rustfmt\.toml|Rprofile)$/;

/**
 * A mount that hides a file vanishes when the file is replaced, as Claude Code replaces `~/.claude.json` and shells
 * their histories all day. So a home folder is hidden as a whole, and its folders and tool settings are put back.
 */
function rebuiltHome(home: string): PathRequest[] {
  const isStore = (name: string) => CREDENTIAL_STORES.includes(name.replace(/(?<=.)\.(?:lock|bak|backup|old)\b.*/, ''));
  const kept = namesIn(home)
    .filter((name) => TOOL_SETTINGS.test(name) || (!isStore(name) && statOf(`${home}/${name}`)?.isDirectory()))
    .flatMap((name) => request('reveal', [`${home}/${name}`]).slice(-1));
  return [...request('hidden', [home]), ...kept];
}

/** The resolver's settings, which are usually a link into the hidden `/run`. */
function resolver(): PathRequest[] {
  const isLink = realPath(RESOLVER) !== RESOLVER;
  return isLink ? request('reveal', [path.resolve('/etc', readlinkSync(RESOLVER))]) : [];
}

/** Every folder and file that is mounted in the sandbox, parents first. */
function rulesFor(confinement: Confinement, requests: PathRequest[]): PathRule[] {
  const homes = homesOf(confinement).filter((home) => home !== TMP && home !== '/');
  const rules = resolveRules([...request('hidden', [TMP]), ...homes.flatMap(rebuiltHome), ...resolver(), ...requests]);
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

function mountsFor(rules: PathRule[], { sessionRoot, copy: view }: Confinement): string[] {
  const mounts = rules.flatMap(({ path: target, access, stats, link, standIn: copy, source = target }) => {
    if (link) return ['--symlink', link, target];
    if (access === 'write') return ['--bind', source, target];
    if (access === 'read') return ['--ro-bind', target, target];
    return stats.isDirectory() ? ['--tmpfs', target] : ['--ro-bind', copy ?? standIn(sessionRoot, ''), target];
  });
  // Hidden folders become read-only last, once the mount points in them are made.
  const hiddenFolders = rules.filter(({ access, stats }) => access === 'hidden' && stats.isDirectory());
  return [
    ...mounts,
    ...(view?.mounts ?? []).flatMap(mountArguments),
    ...hiddenFolders.flatMap((rule) => ['--remount-ro', rule.path]),
  ];
}

/** Root keeps no capability, except those it needs to work in another user's folder. They cannot lift a mount. */
function capabilities({ workspace }: Confinement): string[] {
  const isGuest = process.getuid?.() === 0 && statOf(workspace)?.uid !== 0;
  const kept = isGuest ? ['CAP_DAC_OVERRIDE', 'CAP_FOWNER'] : [];
  return ['--cap-drop', 'ALL', ...kept.flatMap((capability) => ['--cap-add', capability])];
}

export function withBubblewrap(program: string, confinement: Confinement): Wrapper {
  const { requests, env } = policyFor(confinement, TMP);
  const rules = rulesFor(confinement, requests);
  const prefix = [
    ...[program, '--die-with-parent', '--new-session', '--unshare-pid', '--unshare-ipc', ...capabilities(confinement)],
    ...(confinement.network ? ['--unshare-net'] : []),
    ...['--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc', '--bind', confinement.temp, TMP],
    ...mountsFor(rules, confinement),
    ...(confinement.denied?.covers ?? []).flatMap(mountArguments),
    ...['--chdir', confinement.cwd, '--'],
  ];
  // As root, tar would try to give files to their first owners, and fail.
  if (process.getuid?.() === 0) env.TAR_OPTIONS ??= '--no-same-owner';

  // A mount holds on to a file, not to its name, unless the name is one that the sandbox made itself.
  const isMadeUp = (rule: PathRule) =>
    rule.access === 'hidden' &&
    rules.findLast((above) => above !== rule && isInside(above.path, rule.path))?.access === 'hidden';
  const identities = [
    ...rules.filter((rule) => !rule.link && !isMadeUp(rule)).map(({ stats }) => stats),
    ...(confinement.copy?.mounts ?? []).map((mount) => statOf('source' in mount ? mount.source : mount.target)),
  ].map((stats) => [stats?.ino, stats?.birthtimeMs]);
  return { prefix, env, identities };
}
