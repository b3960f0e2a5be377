import { lstatSync, readdirSync, readlinkSync } from 'node:fs';
import path from 'node:path';
import * as z from 'zod';
import { namesIn, statOf } from '../common/files.ts';
import { isInside, realPath } from '../common/paths.ts';
import { CONTROL_PATHS } from '../common/protected-paths.ts';
import { tryJson } from '../common/text.ts';
import { configValues, findRepository, type Repository, readSmall } from '../git/repository.ts';

const IN_GIT_DIR = CONTROL_PATHS.filter((name) => name.startsWith('.git/')).map((name) => name.slice('.git/'.length));

/** Folders that the user's own git commands create during a run. Moving one aside would break their checkouts. */
const MADE_BY_GIT = /[\\/](?:modules|worktrees)$/;

/** The settings that `git init`, `git remote add` and naming an author write. None runs a command. */
const PLAIN_SETTING =
  /^\s*(?:\[(?:core|user|extensions|(?:remote|branch) "[^"\\]*")\]|(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|objectformat|refstorage|name|email|url|fetch|remote|merge) = (?!.*::)[^\\]*)?\s*$/;

/** The control files of one project folder. A `.git` that is a file says where the hooks and configuration are. */
function inProject(folder: string): string[] {
  const pointer = path.join(folder, '.git');
  return [...CONTROL_PATHS.map((name) => path.join(folder, name)), ...(statOf(pointer)?.isFile() ? [pointer] : [])];
}

/** The control files of a workspace and of its repository, whether or not they exist. */
export function controlFiles(workspace: string, repository: Repository | undefined): string[] {
  // A repository lists its submodules. Any other folder may hold several repositories side by side.
  const parts = repository ? configValues(readSmall(path.join(workspace, '.gitmodules')), 'path') : namesIn(workspace);
  const nested = parts
    .map((name) => path.join(workspace, name))
    .filter((folder) => statOf(path.join(folder, '.git')) && isInside(workspace, realPath(folder)));
  const inProjects = [workspace, ...nested].flatMap(inProject);
  if (!repository) return inProjects;
  const inGitDir = (gitDir: string) => IN_GIT_DIR.map((name) => path.join(gitDir, name));

  const { root, gitDir, commonDir } = repository;
  const config = readSmall(path.join(commonDir, 'config'));
  // Configuration can move the hooks, or include more of itself, from among the project's files.
  const named = [
    ...configValues(config, 'hooksPath').map((value) => path.resolve(root, value)),
    ...configValues(config, 'path').map((value) => path.resolve(commonDir, value)),
  ].filter((file) => file !== workspace && isInside(workspace, file) && !file.includes('~'));
  const linked = gitDir === commonDir ? [] : [...inGitDir(gitDir), path.join(gitDir, 'gitdir')];
  return [...new Set([...inProjects, ...named, ...inGitDir(commonDir), ...linked])];
}

/** What a read-only mount cannot hold: that a path is absent, or where a symbolic link leads. */
function stateOf(file: string): string {
  try {
    const stats = lstatSync(file, { throwIfNoEntry: false });
    if (!stats) return 'absent';
    return stats.isSymbolicLink() ? `link to ${readlinkSync(file)}` : 'present';
  } catch {
    return 'absent';
  }
}

const toolApprovals = z.strictObject({
  permissions: z.strictObject({
    allow: z.array(z.string().startsWith('mcp__')),
    deny: z.array(z.string()).optional(),
    ask: z.array(z.string()).optional(),
  }),
});

/** Whether this is only what Claude Code saves when its user approves an MCP tool for good, as on a first delegation. */
const isApproval = (folder: string) =>
  namesIn(folder).join() === 'settings.local.json' &&
  toolApprovals.safeParse(tryJson(readSmall(path.join(folder, 'settings.local.json')))).success;

/** Whether this is only such an approval, or what `git init` leaves. */
function isInert(file: string): boolean {
  if (stateOf(file) !== 'present') return false;
  const isFolder = statOf(file)?.isDirectory();
  if (path.basename(file) === '.git') return isFolder === true;
  if (path.basename(file) === '.claude') return isApproval(file);
  if (isFolder) {
    const hooksOnly = path.basename(file) === 'hooks';
    try {
      return hooksOnly && readdirSync(file).every((name) => name.endsWith('.sample'));
    } catch {
      return false;
    }
  }
  const config = path.basename(file) === 'config' ? readSmall(file) : '';
  return config !== '' && config.split('\n').every((line) => PLAIN_SETTING.test(line));
}

/**
 * Notes which control files are absent before a command. The function that it returns gives the absolute paths of those
 * that have appeared since, and of those that were symbolic links and have been replaced. It cannot tell who did it.
 */
export function watchControlFiles(workspace: string): () => string[] {
  const repository = findRepository(workspace, '/');
  const files = [path.join(workspace, '.git'), ...controlFiles(workspace, repository)];
  const linkedFolders = files.map(path.dirname).filter((folder) => stateOf(folder).startsWith('link'));
  const watched = [...files, ...linkedFolders]
    .filter((file) => !MADE_BY_GIT.test(file))
    .map((file) => ({ file, before: stateOf(file) }))
    .filter(({ before }) => before !== 'present');

  return () => {
    const changed = watched
      .filter(({ file, before }) => ![before, 'absent'].includes(stateOf(file)) && !isInert(file))
      .map(({ file }) => file);
    // Behind a planted link lie someone else's files. Only the link is to be moved.
    const planted = changed.map((file) => {
      const parent = path.dirname(file);
      return parent !== workspace && stateOf(parent).startsWith('link') ? parent : file;
    });
    return [...new Set(planted)];
  };
}
