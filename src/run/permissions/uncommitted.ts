import { lstatSync } from 'node:fs';
import path from 'node:path';
import { toText } from '../../changes/raw-path.ts';
import { namesIn } from '../../common/files.ts';
import { purelyGeneratedKind } from '../../common/generated.ts';
import { fieldsOf, type Git } from '../../git/git.ts';
import { configValues, type Repository, readSmall, repositoryAt } from '../../git/repository.ts';
import type { Uncommitted } from '../../guard/scope.ts';

/** `git status` pipes files through their filters, which would run outside the sandbox. */
async function withoutFilters(git: Git, repository: Repository): Promise<string[]> {
  const keys = fieldsOf(await git.inRepository(repository, ['config', '--list', '--name-only', '-z'])).map(toText);
  const filters = keys.filter((key) => /^filter\..*\.(clean|process|required)$/s.test(key));
  if (filters.some((key) => key.includes('='))) throw new Error('A filter cannot be turned off.');
  return filters.flatMap((key) => ['-c', `${key}=`]);
}

const isWork = (file: string) => !file.split('/').some(purelyGeneratedKind);

/**
 * The user's uncommitted work in the project at `root` and its submodules, by paths from there. Git is asked about the
 * user's own repository. Of the copy in `tree` it reads only the index, to learn which new files the agent has staged.
 */
export async function findUncommitted(git: Git, root: string, tree?: string): Promise<Uncommitted> {
  const repository = repositoryAt(root);
  if (!repository) {
    const all = namesIn(root).filter(isWork);
    return { changed: all, added: all };
  }
  const ask = async (args: string[], env?: Record<string, string>) =>
    fieldsOf(await git.inRepository(repository, [...args, '-z'], { env })).map(toText);
  const status = await ask([
    ...(await withoutFilters(git, repository)),
    ...['status', '--porcelain', '--no-renames', '--untracked-files=all', '--ignore-submodules=dirty'],
  ]);
  const having = (code: RegExp) => status.filter((line) => code.test(line)).map((line) => line.slice(3));
  const untracked = having(/^\?/).filter(isWork);
  const index = tree && untracked.length > 0 ? path.join(tree, '.git/index') : undefined;
  const isReadable = index && lstatSync(index, { throwIfNoEntry: false })?.isFile();
  const staged = new Set(isReadable ? await ask(['ls-files'], { GIT_INDEX_FILE: index }) : []);
  const found = {
    // A nested repository is listed as a folder, and may have changes of any kind.
    changed: [...having(/^[^?]/), ...untracked.filter((file) => staged.has(file) || file.endsWith('/'))],
    added: [...untracked, ...having(/^.?A/)],
  };
  for (const folder of configValues(readSmall(path.join(root, '.gitmodules')), 'path')) {
    const inner = path.join(root, folder);
    if (!inner.startsWith(`${root}/`) || repositoryAt(inner)?.gitDir.startsWith(`${repository.gitDir}/`) !== true)
      continue;
    const within = await findUncommitted(git, inner, tree && path.join(tree, folder));
    for (const kind of ['changed', 'added'] as const)
      found[kind] = found[kind].concat(within[kind].map((file) => path.join(folder, file)));
  }
  return found;
}
