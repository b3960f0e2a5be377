import { asFields, declined, type Git, parseRawDiff } from '../git/git.ts';
import type { Repository } from '../git/repository.ts';
import type { Head, History } from '../store/ledger.ts';
import { type RawPath, toText } from './raw-path.ts';

/** A repository's branches and tags. It is plain JSON. */
export interface Refs {
  head: Head;
  /** `isInUse` marks a branch that some worktree has checked out. A detached HEAD is listed too. */
  refs: { ref: string; oid: string; isInUse?: boolean }[];
}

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
 * the user's repository, so a ref that was deleted or rewritten is no move.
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
  const descends = async (from: string | undefined, to: string) =>
    !from || (await git.inRepository(repository, ['merge-base', '--is-ancestor', from, to]).catch(declined)) === '';

  const moves: History['moves'] = [];
  for (const { ref, oid: to } of changed) {
    const from = known.get(ref);
    if (!(from && ref.startsWith('refs/tags/')) && (await descends(from, to))) moves.push({ ref, from, to });
  }
  const input = [...new Set(known.values())].map((oid) => `^${oid}\n`).join('');
  const names = changed.map(({ ref }) => ref);
  // Git declines to make a bundle without any new commit.
  await git
    .inRepository(repository, ['bundle', 'create', '-q', bundle(), ...names, '--stdin'], { input })
    .catch(declined);

  const obstacleTo = async ({ ref, commit }: Head) => {
    const isOwnBranch = ref === start.head.ref || (ref !== 'HEAD' && !known.has(ref));
    if (!commit || !isOwnBranch) return 'the agent left your branch';
    if (!(await descends(start.head.commit, commit))) return 'they rewrite your history';
    const files = await differences(git, repository, start.head.commit, commit);
    return files.every(({ path }) => mayLand(path)) ? undefined : 'they change files that stay behind';
  };
  return { start: start.head, end: end.head, moves, obstacle: await obstacleTo(end.head) };
}

/**
 * Brings commits into a repository whose files have landed already. HEAD follows the agent's if it is still where the
 * agent started. Gives the reason if it does not. Doing it again changes nothing.
 */
export async function landHistory(git: Git, repository: Repository, history: History, bundle?: string) {
  const { start, end, moves } = history;
  const run = (args: string[], input?: string) => git.inRepository(repository, args, { input });
  const now = await readRefs(git, repository);
  if (!now) return 'git cannot read the repository';
  const isFree = ({ ref, from }: History['moves'][number]) => oidOf(now, ref) === from;
  const hasMoved = !isAt(now.head, start) || moves.some((move) => move.ref === end.ref && !isFree(move));
  const isDone = isAt(start, end) || isAt(now.head, end);
  const obstacle = isDone ? undefined : (history.obstacle ?? (hasMoved ? 'your branch has moved' : undefined));
  const follows = !isDone && !obstacle;

  const isElsewhere = (name: string) => now.refs.some(({ ref, isInUse }) => ref === name && isInUse);
  const updates = moves
    .filter((move) => isFree(move) && ([start.ref, 'HEAD'].includes(move.ref) ? follows : !isElsewhere(move.ref)))
    .map(({ ref, from, to }) => (from ? `update ${ref} ${to} ${from}\n` : `create ${ref} ${to}\n`));
  if (updates.length === 0) return obstacle;

  if (bundle) await run(['bundle', 'unbundle', bundle]);
  if (follows && end.commit) {
    // Only the committed files change in the index, so what else is staged stays so.
    const files = await differences(git, repository, start.commit, end.commit);
    const entries = files.map(({ path, modes, oids }) => `${modes[1]} ${oids[1]}\t${path}`);
    await run(['update-index', '-z', '--index-info'], asFields(entries));
  }
  await run(['update-ref', '-m', 'sub-agent', '--stdin'], Buffer.from(updates.join('')).toString('latin1'));
  if (follows && end.ref !== start.ref) await run(['symbolic-ref', '-m', 'sub-agent', 'HEAD', end.ref]);
  return obstacle;
}
