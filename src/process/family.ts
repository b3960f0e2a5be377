import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import treeKill from 'tree-kill';
import { debug } from '../common/debug.ts';
import { codeOf } from '../common/errors.ts';
import { findProgram, SYSTEM_FOLDERS } from '../common/programs.ts';
import { recordedIn } from './groups.ts';
import { type ProcessEntry, processTable } from './table.ts';

/** bubblewrap kills all that it confines when it ends, so it must not get the first signal. */
const SANDBOX_PROGRAM = 'bwrap';
const GRACE_MS = 500;
const TREE_KILL_MS = 1000;
/** After this long, what is left is stuck in the kernel or has become another user's. */
const GIVE_UP_MS = 5000;

/** What leads to the processes of one tree, or of all the trees of an owner. */
export interface Family {
  tagOrOwner: string;
  /** The folders of its group files. */
  treeFolders: string[];
  /** The root's pid while it is this process's unreaped child, which keeps the pid from being reused. */
  root?(): number | undefined;
}

/** The first processes, with all that are related to one of them, however indirectly. */
function spread(
  first: ProcessEntry[],
  table: ProcessEntry[],
  related: (member: ProcessEntry, other: ProcessEntry) => boolean,
): Set<ProcessEntry> {
  const members = new Set(first);
  for (const member of members) for (const other of table) if (related(member, other)) members.add(other);
  return members;
}

/** Lists the marked, recorded and known processes, their descendants, and the other members of their groups. */
export function familyLister({ tagOrOwner, treeFolders, root }: Family, known = new Set<string>()) {
  const list = processTable(tagOrOwner);
  return async (): Promise<ProcessEntry[]> => {
    const table = await list();
    const ownGroup = table.find(({ pid }) => pid === process.pid)?.group;
    const others = table.filter(({ pid, group }) => pid > 1 && group > 1 && group !== ownGroup);
    const first = [
      ...others.filter(({ pid, marked, identity }) => marked || known.has(identity) || pid === root?.()),
      ...treeFolders.flatMap((treeFolder) => recordedIn(others, treeFolder)),
    ];
    return [...spread(first, others, (member, other) => other.parent === member.pid || other.group === member.group)];
  };
}

export function signal(target: number, name: NodeJS.Signals): void {
  try {
    process.kill(target, name);
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') debug(`${name} to ${target}`, error);
  }
}

/**
 * tree-kill runs the first `ps` or `pgrep` on this process's PATH, unconfined, and crashes the process if there is
 * none. `npx` puts a project's own programs first, so only the system's will do.
 */
function canTreeKill(): boolean {
  const lister = findProgram(process.platform === 'darwin' ? 'pgrep' : 'ps', process.env.PATH?.split(':') ?? []);
  return lister !== undefined && SYSTEM_FOLDERS.includes(path.dirname(lister));
}

/** Sends each one SIGTERM, as many programs take a second for "exit at once". tree-kill sends those under `root`. */
async function terminate(members: ProcessEntry[], root?: number): Promise<void> {
  const roots = members.filter(({ pid }) => pid === root && canTreeKill());
  const descendants = spread(roots, members, (member, other) => other.parent === member.pid);
  for (const member of members) if (!descendants.has(member)) signal(member.pid, 'SIGTERM');
  for (const { pid } of roots) {
    const sent = new Promise<Error | undefined>((resolve) => treeKill(pid, 'SIGTERM', resolve));
    const failure = await Promise.race([sent, sleep(TREE_KILL_MS, 'timed out', { ref: false })]);
    if (failure) debug('tree-kill', failure);
  }
}

/**
 * Sends SIGTERM to a family, and SIGKILL after the grace. Resolves when all of it has gone, but for the identities in
 * `spared`. Rejects if processes cannot be listed.
 */
export async function endFamily(family: Family, { spared = new Set<string>(), useTreeKill = false } = {}) {
  const known = new Set(spared);
  const list = familyLister(family, known);
  let deadline = performance.now() + GRACE_MS;
  let asked = false;

  for (let round = 0; ; round++) {
    const members = await list();
    // A process that is new to us may have forked just before it exited.
    const pending = members.filter(
      ({ running, identity }) => !spared.has(identity) && (running || !known.has(identity)),
    );
    if (pending.length === 0) return;
    for (const { identity } of pending) known.add(identity);

    const overdue = performance.now() - deadline;
    if (overdue > GIVE_UP_MS && round > 1) return debug(`${pending.length} processes outlived SIGKILL`);
    if (overdue >= 0 && round > 0) {
      // A whole group is signalled at once, so none of it can fork in between, unless a spared process is in it.
      const sparedGroups = new Set(members.filter(({ identity }) => spared.has(identity)).map(({ group }) => group));
      const targets = pending.map(({ pid, group }) => (sparedGroups.has(group) ? pid : -group));
      for (const target of new Set(targets)) signal(target, 'SIGKILL');
    } else if (!asked) {
      // Only once: what starts after this may be part of a clean exit.
      const commands = pending.filter(({ name, running }) => running && name !== SANDBOX_PROGRAM);
      await terminate(commands, useTreeKill ? family.root?.() : undefined);
      asked = commands.length > 0;
      if (asked) deadline = performance.now() + GRACE_MS;
    }
    await sleep(overdue >= 0 ? 2 : Math.min(2 ** round, 25));
  }
}
