/**
 * The file in which a tree's process groups are recorded, one id a line, the root's first. It finds the orphans whose
 * marks macOS hides. Commands can write to it and ids are reused, so it is believed only where the table agrees.
 */
import { closeSync, ftruncateSync, lstatSync, mkdirSync, openSync, rmSync, writeSync } from 'node:fs';
import path from 'node:path';
import { debug } from '../common/debug.ts';
import { attempt, textOf } from '../common/files.ts';
import { type ProcessEntry, START_ERROR_MS } from './table.ts';

export const GROUPS_VARIABLE = 'SUBAGENT_PROCESS_GROUPS';
const MAX_BYTES = 2 ** 20;

/** A line of POSIX sh that records the group which the shell leads. It never forks, fails or prints. */
export const RECORD_GROUP = `{ [ -f "\${${GROUPS_VARIABLE}-}" ] && echo $$ >>"$${GROUPS_VARIABLE}"; } 2>/dev/null || :`;

/** Each file is alone in a folder, whose ctime dates the tree: appending leaves it as it is, and none can backdate it. */
const fileIn = (treeFolder: string) => path.join(treeFolder, 'groups');

/** A tree must start and end even on a full disk, with only its marks to go by. */
function logged<Value>(action: () => Value): Value | undefined {
  try {
    return action();
  } catch (error) {
    return void debug('group file', error);
  }
}

export const removeGroupFile = (treeFolder: string): void =>
  logged(() => rmSync(treeFolder, { recursive: true, force: true }));

/** Creates a tree's file. It is then changed only through its descriptor, as a command could put a link at its path. */
export function createGroupFile(treeFolder: string) {
  logged(() => mkdirSync(treeFolder, { recursive: true, mode: 0o700 }));
  const descriptor = logged(() => openSync(fileIn(treeFolder), 'ax', 0o600));
  if (descriptor === undefined) return undefined;
  let rootBytes: number | undefined;
  return {
    path: fileIn(treeFolder),
    recordRoot(pid: number): void {
      rootBytes = logged(() => writeSync(descriptor, `${pid}\n`));
    },
    /** Forgets groups that have ended, before their ids come round again. */
    forgetCommands: () => logged(() => ftruncateSync(descriptor, rootBytes)),
    remove(): void {
      logged(() => closeSync(descriptor));
      removeGroupFile(treeFolder);
    },
  };
}

/**
 * The members of a tree's recorded groups. A group with a member older than the tree is someone else's. So is one with
 * a live leader, unless that is the root, which started when the file was made. Any other leader in the tree is found
 * as a descendant, and brings its group with it.
 */
export function recordedIn(table: ProcessEntry[], treeFolder: string): ProcessEntry[] {
  const created = attempt(() => lstatSync(treeFolder).ctimeMs) ?? Infinity;
  const groups = textOf(fileIn(treeFolder), MAX_BYTES).split('\n').map(Number);
  const isRoot = ({ pid, started }: ProcessEntry) => pid === groups[0] && started <= created + START_ERROR_MS;
  const isForeign = (entry: ProcessEntry) =>
    entry.started < created - START_ERROR_MS || (entry.pid === entry.group && entry.running && !isRoot(entry));
  const accepted = new Set(groups);
  for (const { group } of table.filter(isForeign)) accepted.delete(group);
  return table.filter(({ group }) => accepted.has(group));
}
