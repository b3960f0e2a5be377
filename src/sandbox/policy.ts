import path from 'node:path';
import { isInside, realPath } from '../common/paths.ts';
import { pathFolders } from '../common/programs.ts';
import { words } from '../common/protected-paths.ts';
import { findRepository, ownsGitFolder } from '../git/repository.ts';
import { openCaches } from './caches.ts';
import { controlFiles } from './control-files.ts';
import { hiddenPlaces } from './hidden.ts';
import { type PathRequest, request } from './rules.ts';
import type { Confinement, CopyView } from './sandbox.ts';

/** What a confined command may see and change, on any platform. */
export interface Policy {
  requests: PathRequest[];
  /** The command's whole environment. */
  env: Record<string, string>;
  /** The user's npm settings without their tokens. */
  npmrc?: string;
}

/** Variables that name a toolchain, or certificates that it needs. */
const TOOL_VARIABLES = words(`
  JAVA_HOME GOROOT RUSTUP_HOME PYENV_ROOT VIRTUAL_ENV CONDA_PREFIX NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR
  REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO GIT_CONFIG_GLOBAL PIP_CERT PIP_CONFIG_FILE
`);

/** Shared folders that the sandbox hides wholesale, although programs may be installed in them. */
const SHARED_FOLDERS = ['/tmp', '/run'];

/** The installed programs that would be lost with a shared folder. */
function toolchains(env: Record<string, string>): string[] {
  const isLost = (target: string) => SHARED_FOLDERS.some((folder) => target.startsWith(`${folder}/`));
  const folders = pathFolders(env.PATH)
    .map((folder) => path.resolve(folder))
    .filter(isLost);
  // The programs in a `bin` are mostly links into its neighbours. A user's runtime folder holds sockets instead.
  const prefixes = folders
    .filter((folder) => /\/\.?bin$/.test(folder))
    .map((folder) => path.dirname(folder))
    .filter((prefix) => !/^\/run\/user\/\d+$/.test(prefix));
  return [...folders, ...prefixes].filter(isLost).concat(namedByVariables(env));
}

function namedByVariables(env: Record<string, string>): string[] {
  return TOOL_VARIABLES.flatMap((name) => pathFolders(env[name])).map((target) => path.resolve(target));
}

/** In place, the workspace and its git folder are open, but not the control files in them. */
function inPlace({ workspace, readOnly, home }: Confinement): PathRequest[] {
  const found = findRepository(workspace, home);
  const repository = found && ownsGitFolder(found) ? found : undefined;
  return [
    ...request('reveal', repository ? [repository.root] : []),
    ...request(readOnly ? 'read' : 'write', [
      workspace,
      ...(repository ? [repository.commonDir, repository.gitDir] : []),
    ]),
    ...request('protect', controlFiles(workspace, repository)),
  ];
}

/** All of a copy is open. What must not reach the project is left behind when its changes land. */
function inCopy({ folder, tree, original, mounts }: CopyView): PathRequest[] {
  if (mounts) return request('write', [tree]).map((rule) => ({ ...rule, path: original, source: tree }));
  return [
    ...request('hidden', [path.dirname(folder)]),
    ...request('read', [folder, original]),
    ...request('write', [tree]),
  ];
}

/** `tempAsSeen` is where the command finds its private temporary folder. */
export function policyFor(confinement: Confinement, tempAsSeen: string): Policy {
  const { workspace, sessionRoot, temp, env, copy } = confinement;
  const project = copy ? inCopy(copy) : inPlace(confinement);
  const caches = openCaches(confinement, tempAsSeen);
  const hidden = hiddenPlaces(confinement);

  // An earlier command may have left a link wherever it could write, to have its target opened for the next.
  const projectFolders = project.filter(({ access }) => access === 'write').map((rule) => rule.path);
  const open = [temp, workspace, ...projectFolders, ...confinement.writable, ...caches.writable];
  const isPlanted = (target: string) =>
    open.some((folder) => folder !== target && isInside(folder, target)) && realPath(target) !== target;
  // A writable folder inside the workspace would be a way round its copy.
  const isCovered = (target: string) => copy && isInside(workspace, target) && !isInside(sessionRoot, target);
  const grant = (access: PathRequest['access'], targets: string[]) =>
    request(
      access,
      targets.filter((target) => !isPlanted(target) && !(access === 'write' && isCovered(target))),
    );

  return {
    requests: [
      ...grant('reveal', [...toolchains(env), ...caches.readable]),
      ...grant(
        'write',
        caches.writable.filter((cache) => !copy || !isInside(copy.original, cache)),
      ),
      ...hidden.requests,
      ...request('hidden', [sessionRoot]),
      ...grant('reveal', confinement.readable),
      ...grant('write', [temp, ...confinement.writable]),
      ...project,
      ...request('protect', confinement.denied?.readOnly ?? []),
      ...request('hidden', confinement.denied?.hidden ?? []),
    ],
    env: { ...env, ...caches.variables, TMPDIR: tempAsSeen, TMP: tempAsSeen, TEMP: tempAsSeen },
    npmrc: hidden.npmrc,
  };
}
