import path from 'node:path';
import { isInside, realPath } from '../common/paths.ts';
import { findRepository, ownsGitFolder, type Repository } from '../git/repository.ts';
import { privateBuildFolders } from './build-folders.ts';
import { openCaches } from './caches.ts';
import { controlFiles } from './control-files.ts';
import { hiddenPlaces } from './hidden.ts';
import { type PathRequest, request } from './rules.ts';
import type { Confinement, CopyView } from './sandbox.ts';
import { withoutSigning } from './tool-settings.ts';
import { visibleFiles } from './visible.ts';

/** What a confined command may see and change, on any platform. */
export interface Policy {
  requests: PathRequest[];
  /** The command's whole environment. */
  env: Record<string, string>;
  /** The user's npm settings without their tokens. */
  npmrc?: string;
  /** The package caches to cover with an overlay. */
  overlaid: string[];
}

/** What a platform with mounts can do beyond allowing and refusing. */
export interface Mounting {
  canOverlay(folders: string[]): boolean;
}

/** In place, the workspace and its git folder are open, but not the control files in them. */
function inPlace({ workspace, readOnly }: Confinement, repository?: Repository): PathRequest[] {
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
function inCopy({ folder, tree, original, mounts }: CopyView, repository?: Repository): PathRequest[] {
  if (mounts) return request('write', [tree]).map((rule) => ({ ...rule, path: original, source: tree }));
  return [
    ...request('hidden', [path.dirname(folder)]),
    ...request('reveal', repository ? [repository.commonDir] : []),
    ...request('read', [folder, original]),
    ...request('write', [tree]),
  ];
}

/** `tempAsSeen` is where the command finds its private temporary folder. */
export function policyFor(confinement: Confinement, tempAsSeen: string, mounting?: Mounting): Policy {
  const { workspace, sessionRoot, temp, env, copy, home } = confinement;
  const found = findRepository(workspace, home);
  const repository = found && ownsGitFolder(found) ? found : undefined;
  const root = copy?.original ?? repository?.root ?? workspace;
  const project = copy ? inCopy(copy, repository) : inPlace(confinement, repository);
  const caches = openCaches(confinement, root, tempAsSeen, mounting);
  const builds = privateBuildFolders(confinement, root, mounting);
  const hidden = hiddenPlaces(confinement);

  // An earlier command may have left a link wherever it could write, to have its target opened for the next.
  const projectFolders = project.filter(({ access }) => access === 'write').map((rule) => rule.path);
  const open = [temp, workspace, ...projectFolders, ...confinement.writable];
  const isOpen = (target: string) => open.some((folder) => folder !== target && isInside(folder, target));
  const isSound = (target: string) => !isOpen(target) || realPath(target) === target;
  // A writable folder inside the workspace would be a way round its copy.
  const isCovered = (target: string) => copy && isInside(workspace, target) && !isInside(sessionRoot, target);
  const writable = [temp, ...confinement.writable].filter((target) => isSound(target) && !isCovered(target));
  const visible = visibleFiles(confinement, {
    root,
    repository,
    caches,
    isOpen,
    isSound,
    hidden: hidden.requests,
    canMount: Boolean(mounting),
  });

  return {
    requests: [
      ...visible.needed,
      ...caches.requests,
      ...builds.requests,
      ...hidden.requests,
      ...request('hidden', [sessionRoot]),
      ...visible.asked,
      ...request('write', writable),
      ...project,
      ...request('protect', confinement.denied?.readOnly ?? []),
      ...request('hidden', confinement.denied?.hidden ?? []),
    ],
    env: {
      ...env,
      ...caches.variables,
      ...builds.variables,
      ...withoutSigning(env),
      TMPDIR: tempAsSeen,
      TMP: tempAsSeen,
      TEMP: tempAsSeen,
    },
    npmrc: hidden.npmrc,
    overlaid: caches.overlaid,
  };
}
