import { existsSync } from 'node:fs';
import path from 'node:path';
import { statOf, textOf } from '../common/files.ts';
import { isInside, realPath } from '../common/paths.ts';

export interface Repository {
  /** The folder that holds `.git`. */
  root: string;
  /** Where git keeps this checkout's HEAD and index. */
  gitDir: string;
  /** Where it keeps objects, refs, hooks and configuration. It differs from `gitDir` in a linked worktree. */
  commonDir: string;
}

/** The text of a small file that git keeps. */
export const readSmall = (file: string): string => textOf(file, 1 << 20);

/** Every value of a key in git's configuration format, in whichever section. */
export function configValues(config: string, key: string): string[] {
  return [...config.matchAll(new RegExp(`^\\s*${key}\\s*=\\s*"?(.+?)"?\\s*$`, 'gim'))].map(([, value = '']) => value);
}

/** The repository whose `.git` lies in `root`, a real path. */
export function repositoryAt(root: string): Repository | undefined {
  const dotGit = path.join(root, '.git');
  const gitDir = realPath(path.resolve(root, /^gitdir: (.+?)\r?$/m.exec(readSmall(dotGit))?.[1] ?? dotGit));
  if (!statOf(path.join(gitDir, 'HEAD'))) return undefined;
  return { root, gitDir, commonDir: realPath(path.resolve(gitDir, readSmall(path.join(gitDir, 'commondir')).trim())) };
}

/** The repository that a folder is part of. One that keeps the dotfiles of `home`, or lies above it, is no project. */
export function findRepository(folder: string, home: string): Repository | undefined {
  for (let root = folder; root === folder || !(isInside(root, home) || root === '/tmp'); root = path.dirname(root)) {
    if (existsSync(path.join(root, '.git')) || root === '/') return repositoryAt(root);
  }
  return undefined;
}

/** The top folder of the repository that a workspace is part of, or else the workspace. */
export const topOf = (workspace: string, home: string): string => findRepository(workspace, home)?.root ?? workspace;

/**
 * Whether the git folder agrees that it belongs to this checkout. A child that works in place can write a `.git` file
 * that names any folder, so nothing is opened for writing on that file's word alone.
 */
export function ownsGitFolder({ root, gitDir, commonDir }: Repository): boolean {
  const leadsTo = (link: string | undefined, expected: string) =>
    Boolean(link) && realPath(path.resolve(gitDir, link ?? '')) === expected;
  if (gitDir === commonDir) {
    return isInside(root, gitDir) || leadsTo(configValues(readSmall(path.join(gitDir, 'config')), 'worktree')[0], root);
  }
  return (
    path.dirname(gitDir) === path.join(commonDir, 'worktrees') &&
    leadsTo(readSmall(path.join(gitDir, 'gitdir')).trim(), path.join(root, '.git'))
  );
}
