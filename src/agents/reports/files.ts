import { listWithin } from './budget.ts';

export const LISTED_FILES = 50;
const SUMMARY_ENTRIES = 10;
const DEEPEST_FOLDER = 6;

/** The paths, with those that share a folder `depth` levels down counted as one entry. */
function byFolder(paths: string[], depth: number): { entry: string; count: number }[] {
  const groups = new Map<string, string[]>();
  for (const file of paths) {
    const folder = file.split('/').slice(0, -1).slice(0, depth).join('/') || '.';
    groups
      .set(folder, groups.get(folder) ?? [])
      .get(folder)
      ?.push(file);
  }
  return [...groups].flatMap(([folder, files]) =>
    files.length > 2
      ? { entry: `${folder}/ (${files.length} files)`, count: files.length }
      : files.map((entry) => ({ entry, count: 1 })),
  );
}

function summary(paths: string[], total: number): string[] {
  let groups = byFolder(paths, DEEPEST_FOLDER);
  for (let depth = DEEPEST_FOLDER - 1; depth > 0 && groups.length > SUMMARY_ENTRIES; depth--) {
    groups = byFolder(paths, depth);
  }
  const largest = groups.toSorted((a, b) => b.count - a.count).slice(0, SUMMARY_ENTRIES);
  const rest = largest.reduce((left, { count }) => left - count, total);
  const entries = groups.filter((group) => largest.includes(group)).map(({ entry }) => entry);
  return rest > 0 ? [...entries, `(${rest} more)`] : entries;
}

/**
 * Changed files within `room` characters: up to `most` by name, and more by folder. `total` counts those that `paths`
 * lacks too. The count is given whenever the list is not every path.
 */
export function summariseFiles(paths: string[], room: number, { total = paths.length, most = LISTED_FILES } = {}) {
  const isWhole = total <= most && listWithin(paths, room).length === total;
  return {
    changed_files: isWhole ? paths : listWithin(summary(paths, total), room),
    changed_files_count: isWhole ? undefined : total,
  };
}
