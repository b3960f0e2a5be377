import path from 'node:path';
import { entriesOf, statOf, textOf } from '../common/files.ts';
import { purelyGeneratedKind } from '../common/generated.ts';
import { untilChanged } from '../common/until-changed.ts';

export const holdsAny = (folder: string, names: string[]): boolean => names.some((name) => statOf(`${folder}/${name}`));

/** The first group of each match in a file's text. */
export const matchesIn = (file: string, pattern: RegExp): string[] =>
  [...textOf(file, 1 << 24).matchAll(pattern)].map(([, value = '']) => value);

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
