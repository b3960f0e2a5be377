import {
  chmodSync,
  constants,
  copyFileSync,
  lutimesSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  renameSync,
  type Stats,
  symlinkSync,
  unlinkSync,
} from 'node:fs';
import { availableParallelism } from 'node:os';
import path from 'node:path';
import type { ExecaError } from 'execa';
import { debug } from '../../common/debug.ts';
import { codeOf } from '../../common/errors.ts';
import { attempt, CLOCK_SLACK_MS } from '../../common/files.ts';
import { shortHash } from '../../common/hash.ts';
import { runSystemProgram } from '../../common/system.ts';
import type { Trash } from '../../store/trash.ts';
import { below, isText, namesAt, onDisk, parentsOf, pause, type RawPath, statAt, toText } from '../raw-path.ts';
import type { Stamp, Stamps } from '../stamps.ts';
import type { Survey } from '../survey.ts';

/** Both keep modes, times and links, and share the data where the file system can. Node cannot do that on macOS. */
const CP_OPTIONS = process.platform === 'darwin' ? ['-cpR'] : ['-R', '--preserve=mode,timestamps', '--reflink=auto'];
const NAMES_PER_CALL = 500;
const MOST_AT_ONCE = Math.min(availableParallelism(), 4);
/** Up to this size, a file is copied sooner than `cp` starts. */
const SMALL_BYTES = 2 ** 20;

/** The last time that a copy was made equal to its source. */
export interface Mirrored {
  startedAt: number;
  endedAt: number;
  /** A hash for each folder, of its path and its inode on both sides. Moving a folder leaves no trace on its files. */
  folders: string[];
}

export const subfoldersAt = (root: string, folder: RawPath): RawPath[] =>
  (attempt(() => readdirSync(onDisk(root, folder), { withFileTypes: true, encoding: 'latin1' })) ?? [])
    .filter((each) => each.isDirectory())
    .map(({ name }) => name);

/** Copies entries of one folder into another. The user may be deleting files meanwhile, or unable to read some. */
export async function copyEntries(
  from: string,
  names: string[],
  to: string,
  { signal, followsLinks }: { signal?: AbortSignal; followsLinks?: boolean },
): Promise<void> {
  for (let done = 0; done < names.length; done += NAMES_PER_CALL) {
    const sources = names.slice(done, done + NAMES_PER_CALL).map((name) => path.join(from, name));
    await runSystemProgram('cp', [...CP_OPTIONS, followsLinks ? '-H' : '-P', ...sources, to], {
      cancelSignal: signal,
    }).catch((error: ExecaError) => {
      const complaints = String(error.stderr).split('\n');
      const serious = complaints.find((line) => !/No such file|Permission denied|not permitted|a socket/.test(line));
      if (serious !== undefined) throw new Error(`The workspace could not be copied. ${serious || error.shortMessage}`);
      debug('left out of the copy', complaints[0]);
    });
  }
}

function copySmall(source: string | Buffer, target: string | Buffer, stats: Stats): void {
  try {
    if (stats.isSymbolicLink()) symlinkSync(readlinkSync(source, 'buffer'), target);
    else if (stats.isFile()) copyFileSync(source, target, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    else return;
    lutimesSync(target, stats.atimeMs / 1000, stats.mtimeMs / 1000);
  } catch (error) {
    if (!['ENOENT', 'EACCES'].includes(codeOf(error) ?? '')) throw error;
    debug('left out of the copy', error);
  }
}

export function removeAt(root: string, entry: RawPath, trash: Trash): void {
  const stats = statAt(root, entry);
  if (stats?.isDirectory()) trash.add(onDisk(root, entry));
  else if (stats) unlinkSync(onDisk(root, entry));
}

export interface MirrorOptions {
  /** Paths that are neither copied nor removed. */
  untouched: Set<RawPath>;
  /** Folders that a process may be standing in, which are never replaced. */
  pinned: RawPath[];
  last?: Mirrored;
  /** Spares a second look at the source's files. */
  source?: Pick<Survey, 'startedAt' | 'files'>;
  /** Gets the copies of those files that were current already. */
  current?: Stamps;
  /** Folders whose entries several processes copy at once. */
  crowded?: Set<RawPath>;
  trash: Trash;
  signal: AbortSignal;
}

/** Makes the folder `to` equal to `from`, copying only what has changed on either side since `last`. */
export async function mirror(from: string, to: string, options: MirrorOptions): Promise<Mirrored> {
  const { untouched, last, crowded, trash, signal } = options;
  const startedAt = options.source?.startedAt ?? Date.now();
  const pinned = new Set([...options.pinned, ...[...untouched].flatMap(parentsOf)]);
  const isCurrent = (source: Stamp, target: Stamp) =>
    last !== undefined &&
    source.ctimeMs < last.startedAt - CLOCK_SLACK_MS &&
    target.ctimeMs <= last.endedAt &&
    source.mode === target.mode &&
    source.size === target.size &&
    Math.abs(source.mtimeMs - target.mtimeMs) < 1;
  const known = new Set(last?.folders);
  const folders: string[] = [];
  const identify = (folder: RawPath) => {
    const id = shortHash(`${statAt(from, folder)?.ino} ${statAt(to, folder)?.ino} ${folder}`, 10);
    folders.push(id);
    return id;
  };

  async function visit(folder: RawPath, names: RawPath[]): Promise<void> {
    const forCp: RawPath[] = [];
    const isInPlace = known.has(identify(folder)) || folder === '';
    const [wanted, present] = [new Set(names), new Set(namesAt(to, folder))];
    const [surveyed, current] = [isInPlace && options.source?.files.in(folder), new Map<RawPath, Stamp>()];
    // What has to go comes first, in case the disk takes two spellings for one name.
    for (const name of new Set([...[...present].filter((each) => !wanted.has(each)), ...wanted])) {
      const entry = below(folder, name);
      if (untouched.has(entry)) continue;
      const target = present.has(name) ? statAt(to, entry) : undefined;
      const stamp = surveyed && wanted.has(name) && surveyed.get(name);
      if (target && stamp && isCurrent(stamp, target)) {
        current.set(name, target);
        continue;
      }
      const source = wanted.has(name) ? statAt(from, entry) : undefined;
      const isEntered = source?.isDirectory()
        ? target?.isDirectory() || pinned.has(entry) || crowded?.has(entry) || !isText(entry)
        : !source && target?.isDirectory() && pinned.has(entry);
      if (isEntered) await enter(entry, source, target);
      else if (!source || !target || !isInPlace || !isCurrent(source, target)) {
        if (target) removeAt(to, entry, trash);
        if (!source) continue;
        const isOneOfMany = wanted.size - present.size > NAMES_PER_CALL && source.isFile();
        if (isText(entry) && (source.isDirectory() || source.size > SMALL_BYTES || isOneOfMany)) forCp.push(name);
        else copySmall(onDisk(from, entry), onDisk(to, entry), source);
      }
    }
    options.current?.add(folder, current);
    await copyWhole(folder, forCp);
    await pause();
    signal.throwIfAborted();
  }

  async function copyWhole(folder: RawPath, names: RawPath[]): Promise<void> {
    if (names.length === 0) return;
    const shares = crowded?.has(folder) ? MOST_AT_ONCE : 1;
    const copies = Array.from({ length: shares }, (_, share) => {
      const own = names.filter((_, index) => index % shares === share).map(toText);
      return copyEntries(path.join(from, toText(folder)), own, path.join(to, toText(folder)), { signal });
    });
    // None may still be writing when a failure is dealt with.
    await Promise.allSettled(copies);
    await Promise.all(copies);
    const copied = names.map((name) => below(folder, name));
    for (const entry of copied) {
      identify(entry);
      for (const name of subfoldersAt(to, entry)) copied.push(below(entry, name));
      await pause();
    }
  }

  async function enter(folder: RawPath, source: Stats | undefined, target: Stats | undefined): Promise<void> {
    const place = onDisk(to, folder);
    if (!target?.isDirectory()) {
      removeAt(to, folder, trash);
      mkdirSync(place);
    } else if (~target.mode & 0o700) chmodSync(place, 0o700);
    await visit(folder, (source && namesAt(from, folder)) ?? []);
    if (source && (source.mode !== target?.mode || ~source.mode & 0o700)) chmodSync(place, source.mode);
  }

  const names = namesAt(from, '');
  if (!names) throw new Error(`The folder ${from} was moved or deleted. Put it back to go on.`);
  await visit('', names);
  return { startedAt, endedAt: Date.now() + 1, folders };
}

/** Moves what one copy holds into another that is still empty. `fixed` paths and the folders above them stay in both. */
export function moveContents(
  from: string,
  to: string,
  fixed: RawPath[],
  pinned: RawPath[],
  folder: RawPath = '',
): void {
  for (const name of namesAt(from, folder) ?? []) {
    const entry = below(folder, name);
    if (fixed.includes(entry)) continue;
    if (!pinned.includes(entry) && !fixed.some((each) => each.startsWith(`${entry}/`))) {
      renameSync(onDisk(from, entry), onDisk(to, entry));
    } else if (statAt(from, entry)?.isDirectory()) {
      mkdirSync(onDisk(to, entry), { recursive: true });
      moveContents(from, to, fixed, pinned, entry);
    }
  }
}
