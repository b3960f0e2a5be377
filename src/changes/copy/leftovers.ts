import { copyFileSync, linkSync, mkdirSync, rmSync, type Stats } from 'node:fs';
import type { Edit } from '../../store/ledger.ts';
import { modeOf } from '../edits.ts';
import type { ObjectStore } from '../objects.ts';
import { below, namesAt, onDisk, parentOf, type RawPath, statAt, walk } from '../raw-path.ts';
import type { Snapshot } from '../snapshots.ts';
import { LARGE_BYTES, type Untracked } from '../survey.ts';
import type { Copy } from './copy.ts';
import { isCache } from './overlays.ts';

/** How much of each kind is kept for the user. Packages can be installed again, and a build can be repeated. */
const KEPT_BYTES: Partial<Record<Untracked, number>> = { large: Infinity, ignored: LARGE_BYTES, output: 10 * 2 ** 20 };

/** A change that does not land. `isKept` tells whether its files were saved. */
export interface Leftover {
  path: RawPath;
  isKept: boolean;
}

/** Gives a regular file a second name, which costs no room on the same disk. */
export function linkOrCopy(source: string | Buffer, folder: string, file: RawPath): void {
  const target = onDisk(folder, file);
  mkdirSync(onDisk(folder, parentOf(file)), { recursive: true });
  rmSync(target, { force: true });
  try {
    linkSync(source, target);
  } catch {
    copyFileSync(source, target);
  }
}

export async function writtenSince(root: string, start: RawPath, time: number): Promise<[RawPath, Stats][]> {
  const written: [RawPath, Stats][] = [];
  for await (const entries of walk(root, start, (name) => !isCache(name))) {
    for (const entry of entries) if (entry[1].ctimeMs > time + 1) written.push(entry);
  }
  return written;
}

/**
 * Sorts out what the agent did to the untracked parts of its copy. A new file among ignored data can land, and so can
 * a new large one. All else stays behind, and is saved in `keepIn` where that is worth the room.
 */
export async function sortUntracked(
  copy: Copy,
  base: Snapshot,
  untracked: Map<RawPath, Untracked>,
  { objects, keepIn }: { objects: ObjectStore; keepIn: string },
) {
  const sorted = {
    added: [] as Edit[],
    large: [] as RawPath[],
    leftovers: [] as Leftover[],
    installed: [] as RawPath[],
  };
  const { overlays } = copy.state;
  for (const [entry, kind] of new Map([...untracked, ...overlays.map(({ path, kind }) => [path, kind] as const)])) {
    if (kind === 'cache' || kind === 'unreadable') continue;
    const overlay = overlays.find(({ path }) => path === entry);
    const [root, outer] = overlay ? [copy.upperOf(overlay), entry] : [copy.tree, ''];
    const touched = await writtenSince(root, overlay ? '' : entry, base.takenAt);
    const written = touched.filter(([file]) => !copy.withheld.wasMoved(below(outer, file)));
    const isNew = ([file, stats]: [RawPath, Stats]) => stats.isFile() && !statAt(copy.project.root, below(outer, file));
    if (kind === 'large' && written.some(isNew)) {
      sorted.large.push(entry);
      continue;
    }

    const added = new Map(
      kind === 'ignored' ? written.filter((file) => isNew(file) && file[1].size <= LARGE_BYTES) : [],
    );
    for (const [file, oid] of await objects.add(root, [...added.keys()])) {
      sorted.added.push({ path: below(outer, file), to: { mode: modeOf(added.get(file) as Stats), oid } });
    }
    // An overlay marks a deletion with a special file. Elsewhere only its folder shows it.
    const hasLost = (folder: RawPath) =>
      !overlay &&
      namesAt(copy.project.root, folder)?.some((name) => !isCache(name) && !statAt(root, below(folder, name)));
    const rest = written.filter(([file, stats]) => (stats.isDirectory() ? hasLost(file) : !added.has(file)));
    if (rest.length === 0) continue;
    const files = rest.filter(([, stats]) => stats.isFile());
    const isKept = files.length > 0 && files.reduce((sum, [, { size }]) => sum + size, 0) <= (KEPT_BYTES[kind] ?? -1);
    for (const [file] of isKept ? files : []) linkOrCopy(onDisk(root, file), keepIn, below(outer, file));
    sorted.leftovers.push({ path: entry, isKept });
    if (kind === 'dependencies') sorted.installed.push(entry);
  }

  const deleted = base.untracked.filter(([entry, kind]) => kind !== 'cache' && !statAt(copy.tree, entry));
  sorted.leftovers.push(...deleted.map(([path]) => ({ path, isKept: false })));
  return sorted;
}
