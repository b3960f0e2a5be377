import path from 'node:path';
import { Refusal } from '../common/errors.ts';
import { oneLine } from '../common/text.ts';
import { declined, fieldsOf, parseRawDiff } from '../git/git.ts';
import { repositoryAt } from '../git/repository.ts';
import type { Content, Edit } from '../store/ledger.ts';
import { gitMode, modeOf, select } from './edits.ts';
import type { ObjectStore } from './objects.ts';
import { parentsOf, type RawPath, statAt } from './raw-path.ts';
import { withoutPrefix } from './recorder.ts';
import { LARGE_BYTES, type Project } from './survey.ts';

const SUBMODULE = '160000';

/** What differs between a revision and the workspace, untracked files included. `store` gets the contents. */
export async function sinceRevision({ git, root, prefix }: Project, store: ObjectStore, revision: string) {
  const repository = repositoryAt(root);
  if (!repository) throw new Refusal('base needs a git repository, and the workspace is in none. Leave base out.');
  const run = (...args: string[]) => git.inRepository(repository, args);
  const resolve = (name: string) => run('rev-parse', '--verify', '--quiet', '--end-of-options', name).catch(declined);
  const named = /^[-^]|\p{Cc}/u.test(revision) ? undefined : await resolve(revision);
  const commit = named && (await resolve(`${named.trim()}^{commit}`))?.trim();
  if (!commit) {
    throw new Refusal(
      `base "${oneLine(revision, 60)}" is not a revision of this repository. Pass one branch, tag or commit, such as main or HEAD~1.`,
    );
  }

  store.borrow([path.join(repository.commonDir, 'objects')]);
  const [tracked, untracked] = await Promise.all([
    run('diff-index', '-z', '--ignore-submodules', commit, '--'),
    run('ls-files', '-z', '--others', '--exclude-standard'),
  ]);
  const content = (mode: string, oid: string): Content | undefined =>
    /^0+$/.test(oid) || mode === SUBMODULE ? undefined : { mode: Number.parseInt(mode, 8), oid };
  const edits = new Map<RawPath, Edit>(fieldsOf(untracked).map((file) => [file, { path: file }]));
  for (const { path: file, modes, oids } of parseRawDiff(tracked))
    edits.set(file, { path: file, from: content(modes[0], oids[0]), to: content(modes[1], oids[1]) });

  // Git names the content only of files that are as the index has them.
  const onDisk = [...edits.values()].flatMap((edit) => {
    const isReachable = parentsOf(edit.path).every((parent) => statAt(root, parent)?.isDirectory());
    const stats = !edit.to && isReachable && withoutPrefix(prefix, edit.path) && statAt(root, edit.path);
    return stats && (stats.isSymbolicLink() || (stats.isFile() && stats.size <= LARGE_BYTES)) ? { edit, stats } : [];
  });
  const oids = await store.add(
    root,
    onDisk.map(({ edit }) => edit.path),
  );
  for (const { edit, stats } of onDisk) {
    const oid = oids.get(edit.path);
    edit.to = oid ? { mode: gitMode(modeOf(stats)), oid } : undefined;
  }
  return {
    commit,
    changes: select({ edits: [...edits.values()], folders: [] }, (file) => withoutPrefix(prefix, file)),
  };
}
