import {
  chmodSync,
  constants,
  copyFileSync,
  lchownSync,
  mkdirSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
  symlinkSync,
  unlinkSync,
} from 'node:fs';
import { messageOf } from '../common/errors.ts';
import { attempt } from '../common/files.ts';
import type { Edit } from '../store/ledger.ts';
import { type Changeset, SYMLINK } from './edits.ts';
import { type Merge, merge } from './merge.ts';
import type { ObjectStore } from './objects.ts';
import { below, namesAt, onDisk, parentOf, parentsOf, type RawPath, statAt, toText } from './raw-path.ts';

/** Someone else wrote this path after the merge was worked out. */
export class Overtaken extends Error {
  constructor(readonly path: RawPath) {
    super(`${toText(path)} was changed by someone else`);
  }
}

/** A file is written under this name beside its place. It is always the same, so a retry removes what a kill left. */
const PARTIAL = '.gsa-partial.tmp';

/** Not by ctime, which also moves when we replace another hard link to the same file. */
const stampOf = (stats?: Stats) =>
  stats && !stats.isDirectory() ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.mode}` : '';

const isReal = (root: string, folders: RawPath[]) => folders.every((folder) => statAt(root, folder)?.isDirectory());

/** Makes folders, given outermost first, and never goes through a link. */
export function makeFolders(root: string, folders: RawPath[]): void {
  for (const folder of folders) {
    const stats = statAt(root, folder);
    if (!stats) mkdirSync(onDisk(root, folder));
    else if (!stats.isDirectory()) throw new Overtaken(folder);
  }
}

function removeEmptyTree(root: string, folder: RawPath): void {
  if (!statAt(root, folder)?.isDirectory()) throw new Overtaken(folder);
  for (const name of namesAt(root, folder) ?? []) removeEmptyTree(root, below(folder, name));
  rmdirSync(onDisk(root, folder));
}

function writeFile(root: string, { path, to }: Edit, source: string, found: Stats | undefined): void {
  const confirm = () => {
    if (stampOf(statAt(root, path)) !== stampOf(found)) throw new Overtaken(path);
  };
  if (!to) {
    confirm();
    unlinkSync(onDisk(root, path));
    return;
  }
  makeFolders(root, parentsOf(path));
  if (statAt(root, path)?.isDirectory()) removeEmptyTree(root, path);
  const partial = onDisk(root, below(parentOf(path), PARTIAL));
  try {
    if (to.mode === SYMLINK) symlinkSync(readlinkSync(source, 'buffer'), partial);
    else {
      copyFileSync(source, partial, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
      chmodSync(partial, to.mode & 0o777);
    }
    // A server that runs as root must not take the user's file from them.
    if (found) attempt(() => lchownSync(partial, found.uid, found.gid));
    confirm();
    renameSync(partial, onDisk(root, path));
  } catch (error) {
    rmSync(partial, { force: true });
    throw error instanceof Overtaken ? error : new Error(`${toText(path)}: ${messageOf(error)}`);
  }
}

/** Writes a merge. Each file is replaced in one step, and an error leaves the earlier ones written. */
export function write(store: ObjectStore, root: string, { edits, folders, found }: Merge): Promise<void> {
  const contents = edits.flatMap((edit) => edit.to ?? []);
  return store.extract(contents, async (fileOf) => {
    for (const folder of new Set([...found.keys()].map(parentOf))) {
      const partial = below(folder, PARTIAL);
      if (statAt(root, partial) && isReal(root, parentsOf(partial))) unlinkSync(onDisk(root, partial));
    }
    const sorted = folders.toSorted(([a], [b]) => (a < b ? -1 : 1));
    for (const edit of edits) if (!edit.to) writeFile(root, edit, '', found.get(edit.path));
    // Folders are tidied where possible: one that still holds something stays.
    for (const [folder, exists] of sorted.toReversed()) {
      if (!exists && isReal(root, parentsOf(folder))) attempt(() => rmdirSync(onDisk(root, folder)));
    }
    for (const edit of edits) if (edit.to) writeFile(root, edit, fileOf(edit.to), found.get(edit.path));
    for (const [folder, exists] of sorted) if (exists) attempt(() => makeFolders(root, [...parentsOf(folder), folder]));
  });
}

/** Brings a changeset into a private copy, where its version of a file wins a conflict. */
export async function impose(store: ObjectStore, root: string, changes: Changeset): Promise<void> {
  if (changes.edits.length + changes.folders.length > 0)
    await write(store, root, await merge(store, root, changes, { force: true }));
}
