import { userInfo } from 'node:os';
import path from 'node:path';
import { namesIn, statOf } from '../common/files.ts';
import { isInside, realPath } from '../common/paths.ts';
import { CREDENTIAL_STORES, SHELL_FILES } from '../common/protected-paths.ts';
import { words } from '../common/words.ts';
import { readSmall } from '../git/repository.ts';
import { type PathRequest, request } from './rules.ts';
import type { Confinement } from './sandbox.ts';
import { MIXED_FILES, standIn } from './stand-ins.ts';

type Surroundings = Pick<Confinement, 'home' | 'serverEnv' | 'workspace' | 'sessionRoot'>;

/** Where daemons keep their sockets. */
const SOCKET_FOLDERS = [
  ...['/run', '/var/run', '/var/lib/lxd', '/var/lib/incus', '/var/snap/lxd/common'],
  ...['/mnt/wslg', '/mnt/wsl/docker-desktop', '/mnt/wsl/docker-desktop-bind-mounts'],
];

/** What root could read and other users cannot. */
const ROOT_ONLY = ['/etc/shadow', '/etc/shadow-', '/etc/gshadow', '/etc/ssh', '/etc/ssl/private'];

/** Variables that name sockets or credential stores. */
const LOCATORS = words(`
  SSH_AUTH_SOCK DOCKER_HOST CONTAINER_HOST GPG_AGENT_INFO DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR TMUX NVIM
  VSCODE_IPC_HOOK_CLI VSCODE_GIT_IPC_HANDLE CLAUDE_CONFIG_DIR CODEX_HOME GNUPGHOME GH_CONFIG_DIR KUBECONFIG
  DOCKER_CONFIG DOCKER_CERT_PATH AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE
  GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG AZURE_CONFIG_DIR PASSWORD_STORE_DIR NETRC PGPASSFILE HISTFILE
`);

/** Variables that move a folder of credential stores out of its usual place. */
const MOVED_FOLDERS = {
  XDG_CONFIG_HOME: '.config/',
  XDG_DATA_HOME: '.local/share/',
  XDG_CACHE_HOME: '.cache/',
  CARGO_HOME: '.cargo/',
  GRADLE_USER_HOME: '.gradle/',
  ZDOTDIR: '',
};

/** The absolute paths in a value such as `unix:///a`, `unix:path=/a,guid=…` or `/a:/b`. */
function pathsIn(value = ''): string[] {
  return value
    .replace(/^unix:(?:\/\/|path=)/, '')
    .split(/[:,]/)
    .filter((part) => /^\/[^/]/.test(part))
    .map((part) => path.resolve(part));
}

/** The home folder, and the account's own where `HOME` names another: ssh and Java go by the account. */
export function homesOf({ home }: Surroundings): string[] {
  try {
    const { homedir, uid } = userInfo();
    return statOf(homedir)?.uid === uid ? [...new Set([home, realPath(homedir)])] : [home];
  } catch {
    return [home];
  }
}

/** The folders that may hold credential stores, each with the part of the stores' names that it stands for. */
function storeRoots(confinement: Surroundings) {
  return [
    ...homesOf(confinement).map((folder) => ({ folder, prefix: '', names: CREDENTIAL_STORES })),
    ...Object.entries(MOVED_FOLDERS).flatMap(([variable, prefix]) =>
      pathsIn(confinement.serverEnv[variable]).map((folder) => ({
        folder,
        prefix,
        names: prefix ? CREDENTIAL_STORES.filter((name) => name.startsWith(prefix)) : SHELL_FILES,
      })),
    ),
  ];
}

/** Every place where a credential store is, or may appear during a run. */
export const storePlaces = (confinement: Surroundings): string[] =>
  storeRoots(confinement).flatMap(({ folder, prefix, names }) =>
    names.map((name) => `${folder}/${name.slice(prefix.length)}`),
  );

/** Each credential store that may exist, with its name in the table and whether the user's tools go by it. */
function storesOf(confinement: Surroundings): { name: string; file: string; inUse: boolean }[] {
  const stores = storeRoots(confinement).flatMap(({ folder, prefix, names }) => {
    const inUse = prefix !== '' || folder === confinement.home;
    const present = new Set(namesIn(folder));
    return names
      .filter((name) => present.has(name.slice(prefix.length).split('/', 1)[0] ?? ''))
      .map((name) => ({ name, file: `${folder}/${name.slice(prefix.length)}`, inUse }));
  });
  const { npm_config_userconfig, NPM_CONFIG_USERCONFIG } = confinement.serverEnv;
  const npmrc = pathsIn(npm_config_userconfig ?? NPM_CONFIG_USERCONFIG).map((file) => ({
    name: '.npmrc',
    file,
    inUse: true,
  }));
  return [...stores, ...npmrc];
}

/** The sockets and credential stores, which stay hidden even inside a folder that is opened. */
export function hiddenPlaces(confinement: Surroundings): { requests: PathRequest[]; npmrc?: string } {
  const { serverEnv, workspace, sessionRoot, home } = confinement;
  const located = LOCATORS.flatMap((variable) => pathsIn(serverEnv[variable])).filter(
    (target) => !isInside(target, home) && !isInside('/dev', target),
  );
  const requests = request('hidden', [...SOCKET_FOLDERS, ...(process.getuid?.() === 0 ? ROOT_ONLY : []), ...located]);

  let npmrc: string | undefined;
  for (const { name, file, inUse } of storesOf(confinement)) {
    const [store] = request('hidden', [file]);
    // A history that is linked to /dev/null has nothing to hide.
    if (!store || store.stats.isCharacterDevice() || isInside(store.path, home)) continue;
    // A file that is linked into a repository of dotfiles is the work itself. Hidden, git would see it as emptied.
    if (store.path !== file && store.stats.isFile() && isInside(workspace, store.path)) continue;

    const clean = store.stats.isFile() ? MIXED_FILES[name] : undefined;
    if (!clean) {
      requests.push(store);
      continue;
    }
    const copy = standIn(sessionRoot, clean(inUse ? readSmall(file) : ''));
    requests.push({ ...store, standIn: copy }, ...request('reveal', [file]).filter(({ link }) => link));
    if (name === '.npmrc' && inUse) npmrc = copy;
  }
  return { requests, npmrc };
}
