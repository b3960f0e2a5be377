import { type Dirent, readdirSync } from 'node:fs';
import path from 'node:path';
import { attempt, statOf, textOf } from '../common/files.ts';
import { purelyGeneratedKind } from '../common/generated.ts';

const REMEMBERED = 20_000;
/** A second change within one tick of the file system's clock leaves the same time stamp. */
const CLOCK_TICK_MS = 20;

/** Makes `read` cost one `stat` while its file or folder is unchanged, as the policy is worked out for each command. */
export function untilChanged<Value>(read: (target: string) => Value[]): (target: string) => Value[] {
  const known = new Map<string, { ino: number; changed: number; values: Value[] }>();
  return (target) => {
    const stats = statOf(target);
    if (!stats) return [];
    const last = known.get(target);
    if (last?.ino === stats.ino && last.changed === stats.ctimeMs) return last.values;
    const isSettled = Date.now() - stats.ctimeMs > (stats.ctimeMs % 1000 === 0 ? 2000 : CLOCK_TICK_MS);
    const values = read(target);
    if (known.size >= REMEMBERED) known.clear();
    if (isSettled) known.set(target, { ino: stats.ino, changed: stats.ctimeMs, values });
    return values;
  };
}

export const entriesOf = (folder: string): Dirent[] =>
  attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [];

export const holdsAny = (folder: string, names: string[]): boolean => names.some((name) => statOf(`${folder}/${name}`));

/** The first group of each match in a file's text. */
export const matchesIn = (file: string, pattern: RegExp): string[] =>
  [...textOf(file, 1 << 24).matchAll(pattern)].map(([, value = '']) => value);

/** The folders above a path, nearest first. */
export function foldersAbove(target: string): string[] {
  const parent = path.dirname(target);
  return parent === target ? [] : [parent, ...foldersAbove(parent)];
}

/** Makes a search for the paths that pass `isWanted`. It goes level by level, and not into links or generated folders. */
export function searchFor(isWanted: (target: string, name: string) => boolean, maxFolders: number) {
  const list = untilChanged((folder) =>
    entriesOf(folder).flatMap((entry) => {
      const target = `${folder}/${entry.name}`;
      if (isWanted(target, entry.name)) return [{ target, isFound: true }];
      const isSource = entry.isDirectory() && entry.name !== '.git' && !purelyGeneratedKind(entry.name);
      return isSource ? [{ target, isFound: false }] : [];
    }),
  );
  return (top: string, except?: string): { found: string[]; unsearched: string[] } => {
    const [folders, found] = [[top], [] as string[]];
    for (let index = 0; index < Math.min(folders.length, maxFolders); index++) {
      for (const { target, isFound } of list(folders[index] ?? '')) {
        if (target !== except) (isFound ? found : folders).push(target);
      }
    }
    return { found, unsearched: folders.slice(maxFolders) };
  };
}

/** The existing paths below a folder that match, where `*` is any name but that of a lock file. */
export function expand(folder: string, pattern: string): string[] {
  const below = (part: string, name: string) =>
    name === '*'
      ? entriesOf(path.join(folder, part))
          .filter((entry) => !/\.(?:lck|lock)$/.test(entry.name))
          .map((entry) => path.join(part, entry.name))
      : [path.join(part, name)].filter((each) => statOf(path.join(folder, each)));
  return pattern.split('/').reduce((parts, name) => parts.flatMap((part) => below(part, name)), ['']);
}
