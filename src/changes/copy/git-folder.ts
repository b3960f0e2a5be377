import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { namesIn } from '../../common/files.ts';
import { words } from '../../common/words.ts';
import type { Git } from '../../git/git.ts';
import { type Repository, readSmall } from '../../git/repository.ts';
import { readRefs } from '../commits.ts';
import { copyEntries } from './mirror.ts';

/** Stores that the copy reads in the original, other checkouts' state, and what belongs to a git that is running. */
const NOT_COPIED = /^(objects|lfs|annex|modules|worktrees|commondir|gitdir|gc\.pid|fsmonitor--daemon.*|.*\.lock)$/;

/** What a linked worktree takes from the main git folder. */
const SHARED = words('config refs packed-refs reftable hooks info logs shallow rr-cache');

/**
 * Gives the folder `root` a git folder of its own that is equal to the repository's, with its settings, remote
 * branches, stash and index. It reads the repository's objects through `origin`, a path that leads to `commonDir`.
 */
export async function copyGitFolder(git: Git, repository: Repository, root: string, origin: string): Promise<void> {
  const { gitDir, commonDir } = repository;
  const own = path.join(root, '.git');
  const isLinked = gitDir !== commonDir;
  mkdirSync(path.join(own, 'objects/info'), { recursive: true });
  mkdirSync(path.join(own, 'objects/pack'));
  writeFileSync(path.join(own, 'objects/info/alternates'), `${origin}/objects\n`);

  const shared = isLinked ? namesIn(commonDir).filter((name) => SHARED.includes(name)) : [];
  // Through a link, as the `repo` tool makes them, git would write to the original.
  await copyEntries(commonDir, shared, own, { followsLinks: true });
  const names = namesIn(gitDir).filter((name) => !NOT_COPIED.test(name) && !(isLinked && name === 'reftable'));
  await copyEntries(gitDir, names, own, { followsLinks: true });

  // A submodule's settings name the original folder, and those of a linked worktree may say that there is none.
  for (const config of ['config', 'config.worktree'].map((name) => path.join(own, name))) {
    const text = readSmall(config);
    const local = text.replace(/^[ \t]*(worktree\s*=|bare\s*=\s*true).*\n?/gim, '');
    if (local !== text) writeFileSync(config, local);
  }
  // Two tables of refs cannot be laid over each other, so the worktree's HEAD is set again.
  const head = isLinked && existsSync(path.join(own, 'reftable')) && (await readRefs(git, repository))?.head;
  if (!head) return;
  const detach = ['update-ref', '--no-deref', 'HEAD', head.commit ?? ''];
  await git.inRepository({ root, gitDir: own }, head.ref === 'HEAD' ? detach : ['symbolic-ref', 'HEAD', head.ref]);
}
