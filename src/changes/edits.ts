import type { Content, Edit, Step } from '../store/ledger.ts';
import { type RawPath, toText } from './raw-path.ts';

/** Edits in the order they were made, and the folders that appeared (true) or went away (false). */
export type Changeset = Omit<Step, 'run'>;

export const NO_CHANGES: Changeset = { edits: [], folders: [] };

export const SYMLINK = 0o120000;
const REGULAR = 0o100000;

export const modeOf = (stats: { mode: number }): number =>
  (stats.mode & 0o170000) === SYMLINK ? SYMLINK : REGULAR | (stats.mode & 0o777);

/** The nearest of the three modes that git has for files. */
export const gitMode = (mode: number): number => (mode === SYMLINK ? mode : REGULAR | (mode & 0o100 ? 0o755 : 0o644));

export const same = (a?: Content, b?: Content): boolean => a?.oid === b?.oid && a?.mode === b?.mode;

export const contentsOf = (changesets: Changeset[]): Content[] =>
  changesets.flatMap(({ edits }) => edits.flatMap(({ from, to }) => [from ?? [], to ?? []].flat()));

/** The files that were touched, each once and sorted. */
export const filesOf = ({ edits }: Changeset): string[] =>
  [...new Set(edits.map((edit) => edit.path))].sort().map(toText);

export const invert = ({ edits, folders }: Changeset): Changeset => ({
  edits: edits.map(({ path, from, to }) => ({ path, from: to, to: from })).reverse(),
  folders: folders.map(([path, exists]) => [path, !exists]),
});

/** Each file's edits, oldest first. It has several only where someone else changed it between two of them. */
export function chainsOf(edits: Edit[]): Map<RawPath, Edit[]> {
  const chains = new Map<RawPath, Edit[]>();
  for (const edit of edits) {
    const chain = chains.get(edit.path) ?? [];
    const joined = chain.length > 0 && same(chain.at(-1)?.to, edit.from) ? { ...edit, from: chain.pop()?.from } : edit;
    if (!same(joined.from, joined.to)) chain.push(joined);
    if (chain.length > 0) chains.set(edit.path, chain);
    else chains.delete(edit.path);
  }
  return chains;
}

/** The net effect of several changesets, without what others did between them. */
export function combine(changesets: Changeset[]): Changeset {
  const folders = new Map<RawPath, boolean>();
  for (const [path, exists] of changesets.flatMap((changeset) => changeset.folders)) {
    if (folders.get(path) === !exists) folders.delete(path);
    else folders.set(path, exists);
  }
  return { edits: [...chainsOf(changesets.flatMap(({ edits }) => edits)).values()].flat(), folders: [...folders] };
}

/** The part of a changeset whose paths `rename` gives a name for. */
export function select({ edits, folders }: Changeset, rename: (path: RawPath) => RawPath | false): Changeset {
  return {
    edits: edits.flatMap((edit) => {
      const path = rename(edit.path);
      return path ? { ...edit, path } : [];
    }),
    folders: folders.flatMap(([folder, exists]): Changeset['folders'] => {
      const path = rename(folder);
      return path ? [[path, exists]] : [];
    }),
  };
}
