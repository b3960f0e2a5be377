import { readdir } from 'node:fs/promises';
import path from 'node:path';
import { logFailure } from '../common/debug.ts';
import { namesIn, statOf, textOf } from '../common/files.ts';
import { ALWAYS_GENERATED, purelyGeneratedKind } from '../common/generated.ts';
import { isInside, realPath } from '../common/paths.ts';
import type { PathPatterns } from './patterns.ts';

/** A pattern such as `~/**` and a name would have the whole disk searched before each run. */
const FOLDERS_OUTSIDE = 500;
const MASKED_BYTES = 4 * 2 ** 20;
const MASKED_FILES = 2000;
const SHORTEST_LINE = 8;

/** People deny these to save tokens, and hardly a command works without them. */
const isInstalled = (name: string) => ALWAYS_GENERATED.includes(name) && purelyGeneratedKind(name) === 'dependencies';

/** The outermost files and folders that the patterns cover now, with what the links among them lead to. */
export async function findCovered(patterns: PathPatterns, root: string, workspace: string): Promise<string[]> {
  const found = new Set<string>();
  async function search(start: string, most: number): Promise<void> {
    const folders = [start];
    for (const folder of folders) {
      for (const entry of (await readdir(folder, { withFileTypes: true }).catch(logFailure('finding denied files'))) ??
        []) {
        const file = path.join(folder, entry.name);
        if (entry.name === '.git' || file === root || /^\/(proc|sys|dev)$/.test(file)) continue;
        const isFolder = entry.isDirectory() || (entry.isSymbolicLink() && statOf(file)?.isDirectory());
        const isPackages = isInstalled(entry.name);
        if (!isPackages && !isInside(file, workspace) && patterns.covers(file, isFolder)) {
          for (const each of [file, realPath(file)]) if (!isInside(each, workspace)) found.add(each);
        } else if (entry.isDirectory() && folders.length < most && patterns.reaches(file, isPackages))
          folders.push(file);
      }
    }
  }
  const bases = new Set(patterns.groups.map(({ base }) => base));
  if (bases.size > 0) await search(root, Infinity);
  for (const base of bases) if (!isInside(root, base) && statOf(base)) await search(base, FOLDERS_OUTSIDE);
  const isCovered = (file: string): boolean => file !== '/' && (found.has(file) || isCovered(path.dirname(file)));
  return [...found].filter((file) => !isCovered(path.dirname(file))).sort();
}

/** A check sees the hidden files. This takes their lines out of what it printed. */
export function withoutLinesOf(hidden: string[], output: string): string {
  const files = [...hidden];
  let [result, room] = [output, MASKED_BYTES];
  for (const file of files) {
    for (const name of namesIn(file)) if (files.length < MASKED_FILES) files.push(path.join(file, name));
    const text = textOf(file, room);
    room -= text.length;
    for (const line of text.split('\n').map((each) => each.trim())) {
      if (line.length >= SHORTEST_LINE) result = result.replaceAll(line, '[denied]');
    }
  }
  return result;
}
