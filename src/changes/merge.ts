import { copyFileSync, type Stats } from 'node:fs';
import path from 'node:path';
import { declined } from '../git/git.ts';
import type { Content, Edit } from '../store/ledger.ts';
import { type Changeset, chainsOf, combine, modeOf, NO_CHANGES, SYMLINK, same } from './edits.ts';
import type { ObjectStore } from './objects.ts';
import { below, namesAt, parentOf, parentsOf, type RawPath, statAt } from './raw-path.ts';
import { LARGE_BYTES } from './survey.ts';

/** The edits that bring a changeset into a folder as it is now. */
export interface Merge extends Changeset {
  conflicts: RawPath[];
  /** What the folder has in each file that both sides changed. */
  contested: Map<RawPath, Content | undefined>;
  /** Each path as it was found, to notice someone who writes it before we do. */
  found: Map<RawPath, Stats | undefined>;
}

const CONFLICT = Symbol('conflict');

/** The side that changed, or a conflict if both did in different ways. */
function pick<Value>(base: Value, ours: Value, theirs: Value): Value | typeof CONFLICT {
  if (ours === base || ours === theirs) return theirs;
  return theirs === base ? ours : CONFLICT;
}

function mergeLines(store: ObjectStore, ours: Content, base: Content, theirs: Content) {
  return store.extract([ours, base, theirs], async (fileOf) => {
    const result = path.join(fileOf(ours), '../result');
    copyFileSync(fileOf(ours), result);
    // Git declines binary files as it does overlapping edits.
    const merged = await store.run(['merge-file', '--quiet', result, fileOf(base), fileOf(theirs)]).catch(declined);
    return merged === undefined ? CONFLICT : (await store.run(['hash-object', '-w', result])).trim();
  });
}

async function mergeFile(store: ObjectStore, ours: Content | undefined, { from, to }: Edit) {
  if (same(ours, from) || same(ours, to)) return to;
  if (!ours || !from || !to || [ours, from, to].some(({ mode }) => mode === SYMLINK)) return CONFLICT;
  const mode = pick(from.mode, ours.mode, to.mode);
  if (mode === CONFLICT) return CONFLICT;
  const picked = pick(from.oid, ours.oid, to.oid);
  const oid = picked === CONFLICT ? await mergeLines(store, ours, from, to) : picked;
  return oid === CONFLICT ? CONFLICT : { mode, oid };
}

/** Looks paths up by their exact names, also where the disk ignores letter case, and never through a link. */
function exactLookup(root: string): (file: RawPath) => Stats | undefined {
  const listings = new Map<RawPath, Set<RawPath>>();
  const lookUp = (file: RawPath): Stats | undefined => {
    const parent = parentOf(file);
    if (!listings.has(parent)) {
      const names = parent === '' || lookUp(parent)?.isDirectory() ? namesAt(root, parent) : [];
      listings.set(parent, new Set(names?.map((name) => below(parent, name))));
    }
    return listings.get(parent)?.has(file) ? statAt(root, file) : undefined;
  };
  return lookUp;
}

/** The new files that have something in their way: a link or a file as a parent, or a folder that is not empty. */
export function obstructed(root: string, edits: Edit[]): RawPath[] {
  // Where letter case is ignored, a file renamed from `a` to `A` seems to be in its own way.
  const deleted = new Set(edits.filter((edit) => edit.from && !edit.to).map((edit) => edit.path.toLowerCase()));
  const clears = (at: RawPath): boolean => {
    const stats = statAt(root, at);
    if (!stats?.isDirectory()) return !stats || deleted.has(at.toLowerCase());
    return namesAt(root, at)?.every((name) => clears(below(at, name))) ?? false;
  };
  const firstNonFolder = (file: RawPath) => parentsOf(file).find((parent) => !statAt(root, parent)?.isDirectory());
  return edits.filter(({ path, from }) => !from && !clears(firstNonFolder(path) ?? path)).map(({ path }) => path);
}

/**
 * Merges a changeset, three-way, with what `root` holds, and writes nothing there. With `force`, a file in conflict
 * also gets the changeset's version. `beneath` are changes that count as written already.
 */
export async function merge(
  store: ObjectStore,
  root: string,
  changes: Changeset,
  { force = false, beneath = NO_CHANGES } = {},
): Promise<Merge> {
  const under = new Map(beneath.edits.map((edit) => [edit.path, edit.to]));
  const chains = chainsOf(changes.edits);
  const lookUp = exactLookup(root);
  const found = new Map([...chains.keys()].map((file) => [file, lookUp(file)]));
  const isStorable = (stats?: Stats) => stats?.isSymbolicLink() || (stats?.isFile() && stats.size <= LARGE_BYTES);
  const oids = await store.add(
    root,
    [...chains.keys()].filter((file) => isStorable(found.get(file))),
  );

  const edits: Edit[] = [];
  const conflicts: RawPath[] = [];
  const contested: Merge['contested'] = new Map();
  for (const [path, chain] of chains) {
    const [stats, oid, wanted] = [found.get(path), oids.get(path), chain.at(-1)?.to];
    if (stats && !oid && !stats.isDirectory()) {
      conflicts.push(path);
      continue;
    }
    const onDisk = stats && oid ? { mode: modeOf(stats), oid } : undefined;
    const from = under.has(path) ? under.get(path) : onDisk;
    if (same(from, wanted)) continue;
    let to: Content | undefined | typeof CONFLICT = from;
    for (const edit of chain) if (to !== CONFLICT) to = await mergeFile(store, to, edit);
    if (to === CONFLICT) {
      conflicts.push(path);
      contested.set(path, from);
      to = force ? wanted : from;
    }
    if (!same(from, to)) edits.push({ path, from, to });
  }
  const inTheWay = new Set(obstructed(root, combine([beneath, { edits, folders: [] }]).edits));
  const deleted = new Set(edits.flatMap(({ path, to }) => (to ? [] : path)));
  const files = new Set([...under].flatMap(([path, content]) => (content && !deleted.has(path) ? path : [])));
  const folders = new Set([...files].flatMap(parentsOf));
  const collides = (file: RawPath) => folders.has(file) || parentsOf(file).some((parent) => files.has(parent));
  const blocked = new Set(edits.flatMap(({ path, to }) => (inTheWay.has(path) || (to && collides(path)) ? path : [])));
  return {
    edits: edits.filter((edit) => !blocked.has(edit.path)),
    folders: changes.folders.filter(([folder, exists]) => exists !== Boolean(lookUp(folder)?.isDirectory())),
    conflicts: [...conflicts, ...blocked].sort(),
    contested,
    found,
  };
}
