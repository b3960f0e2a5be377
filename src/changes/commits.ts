import { asFields, declined, type Git, parseRawDiff } from '../git/git.ts';
import type { Repository } from '../git/repository.ts';
import type { Head, History } from '../store/ledger.ts';
import { type RawPath, toRaw, toText } from './raw-path.ts';

/** A repository's branches and tags. It is plain JSON. */
export interface Refs {
  head: Head;
  /** `isInUse` marks a branch that some worktree has checked out. A detached HEAD is listed too. */
  refs: { ref: string; oid: string; isInUse?: boolean }[];
}

type Move = History['moves'][number];

const oidOf = ({ refs }: Pick<Refs, 'refs'>, name: string) => refs.find(({ ref }) => ref === name)?.oid;
const isAt = (a: Head, b: Head) => a.ref === b.ref && a.commit === b.commit;

/** Gives nothing for a repository that git cannot read. */
export async function readRefs(git: Git, repository: Repository): Promise<Refs | undefined> {
  const ask = async (...args: string[]) => toText((await git.inRepository(repository, args).catch(declined)) ?? '');
  const [branch, listing] = await Promise.all([
    ask('symbolic-ref', '--quiet', 'HEAD'),
    ask('for-each-ref', '--format=%(objectname) %(refname) %(worktreepath)', 'refs/heads', 'refs/tags'),
  ]);
  const detached = branch ? '' : `${(await ask('rev-parse', '--verify', 'HEAD')).trim()} HEAD \n`;
  const refs = [...`${detached}${listing}`.matchAll(/^(\w+) (\S+) (.*)/gm)].map(([, oid = '', ref = '', worktree]) => ({
    ref,
    oid,
    isInUse: Boolean(worktree),
  }));
  const ref = branch.trim() || 'HEAD';
  return branch || refs[0]?.ref === 'HEAD' ? { head: { ref, commit: oidOf({ refs }, ref) }, refs } : undefined;
}

async function differences(git: Git, repository: Repository, from: string | undefined, to: string) {
  const base = from ?? (await git.inRepository(repository, ['hash-object', '-t', 'tree', '--stdin'])).trim();
  return parseRawDiff(await git.inRepository(repository, ['diff-tree', '-r', '-z', base, to]));
}

/**
 * What has happened to a copy's refs since `start`. New commits go into the file `bundle`. History only ever grows in
 * the user's repository, so a ref that was deleted stays, and one that was rewritten is an obstacle.
 */
export async function readHistory(
  git: Git,
  repository: Repository,
  start: Refs,
  { bundle, mayLand }: { bundle(): string; mayLand(file: RawPath): boolean },
): Promise<Omit<History, 'repository' | 'bundle'> | undefined> {
  const end = await readRefs(git, repository);
  const known = new Map(start.refs.map(({ ref, oid }) => [ref, oid]));
  const changed = end?.refs.filter(({ ref, oid }) => known.get(ref) !== oid) ?? [];
  if (!end || changed.length === 0) return undefined;
  const input = [...new Set(known.values())].map((oid) => `^${oid}\n`).join('');
  const names = changed.map(({ ref }) => ref);
  // Git declines to make a bundle without any new commit.
  await git
    .inRepository(repository, ['bundle', 'create', '-q', bundle(), ...names, '--stdin'], { input })
    .catch(declined);

  const obstacleTo = async ({ ref, from, to }: Move) => {
    if (from && ref.startsWith('refs/tags/')) return 'they move one of your tags';
    const origin = from ?? start.head.commit;
    const base = origin && (await git.inRepository(repository, ['merge-base', origin, to]).catch(declined))?.trim();
    if ((from || ref === end.head.ref) && base !== origin) return 'they rewrite your history';
    const files = await differences(git, repository, base, to);
    return files.every(({ path }) => mayLand(path)) ? undefined : 'they change files that stay behind';
  };
  const moves = changed.map(({ ref, oid }) => ({ ref, from: known.get(ref), to: oid }));
  const { ref, commit } = end.head;
  const isOwnBranch = ref === start.head.ref || (commit && ref !== 'HEAD' && !known.has(ref));
  let obstacle = isOwnBranch ? undefined : 'the agent left your branch';
  for (const move of moves) obstacle ??= await obstacleTo(move);
  return { start: start.head, end: end.head, moves, obstacle };
}

/**
 * Brings commits into a repository whose files have landed already: every ref moves, with HEAD, or none does. Gives
 * the reason if none does. Doing it again changes nothing.
 */
export async function landHistory(git: Git, repository: Repository, history: History, bundle?: string) {
  const { start, end, obstacle } = history;
  if (obstacle) return obstacle;
  const run = (args: string[], input?: string) => git.inRepository(repository, args, { input });
  const now = await readRefs(git, repository);
  if (!now) return 'git cannot read the repository';
  const follows = !isAt(start, end) && !isAt(now.head, end);
  const moves = history.moves.filter(({ ref, to }) => oidOf(now, ref) !== to);
  const hasMoved = (follows && !isAt(now.head, start)) || moves.some(({ ref, from }) => oidOf(now, ref) !== from);
  if (hasMoved) return 'your branch has moved';
  const isInUse = (name: string) => now.refs.some((each) => each.ref === name && each.isInUse);
  if (moves.some(({ ref }) => ref !== start.ref && isInUse(ref))) return 'their branch is checked out';

  if (bundle) await run(['bundle', 'unbundle', bundle]);
  // Only the committed files change in the index, so what else is staged stays so.
  const files = follows && end.commit ? await differences(git, repository, start.commit, end.commit) : [];
  const stage = (side: 0 | 1) =>
    run(
      ['update-index', '-z', '--index-info'],
      asFields(files.map(({ path, modes, oids }) => `${modes[side]} ${oids[side]}\t${path}`)),
    );
  if (files.length > 0) await stage(1);
  const updates = moves.map(({ ref, from, to }) => (from ? `update ${ref} ${to} ${from}\n` : `create ${ref} ${to}\n`));
  await run(['update-ref', '-m', 'sub-agent', '--stdin'], toRaw(updates.join(''))).catch(async (error) => {
    await stage(0);
    throw error;
  });
  if (follows && end.ref !== start.ref) await run(['symbolic-ref', '-m', 'sub-agent', 'HEAD', end.ref]);
  return undefined;
}
