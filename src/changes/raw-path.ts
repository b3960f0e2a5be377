import { lstatSync, readdirSync, type Stats } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { attempt } from '../common/files.ts';

/** A relative path with one character per byte, as names need not be valid UTF-8. The top folder is ``. */
export type RawPath = string;

const NOT_ASCII = /[^\0-\x7f]/;

export const toRaw = (text: string): RawPath => Buffer.from(text).toString('latin1');
export const toText = (raw: RawPath): string => (NOT_ASCII.test(raw) ? Buffer.from(raw, 'latin1').toString() : raw);

/** Whether it can be given to a program as an argument. */
export const isText = (raw: RawPath): boolean => toRaw(toText(raw)) === raw;

export const below = (folder: RawPath, name: RawPath): RawPath =>
  folder && name ? `${folder}/${name}` : folder || name;

export const parentOf = (raw: RawPath): RawPath => raw.slice(0, Math.max(0, raw.lastIndexOf('/')));

/** The folders above a path, outermost first. */
export const parentsOf = (raw: RawPath): RawPath[] => [...raw.matchAll(/\//g)].map(({ index }) => raw.slice(0, index));

/** Whether `raw` is `folder` or lies below it. */
export const isWithin = (folder: RawPath, raw: RawPath): boolean =>
  folder === '' || raw === folder || raw.startsWith(`${folder}/`);

/** The path to give to `fs`. */
export function onDisk(root: string, raw: RawPath): string | Buffer {
  if (!raw) return root;
  return NOT_ASCII.test(raw) ? Buffer.from(`${toRaw(root)}/${raw}`, 'latin1') : `${root}/${raw}`;
}

/** Does not follow a link. Gives nothing for a path that is absent or out of reach. */
export const statAt = (root: string, raw: RawPath): Stats | undefined =>
  attempt(() => lstatSync(onDisk(root, raw), { throwIfNoEntry: false }));

export const namesAt = (root: string, raw: RawPath): RawPath[] | undefined =>
  attempt(() => readdirSync(onDisk(root, raw), 'latin1'));

let lastPause = 0;

/**
 * Synchronous `fs` calls are several times as fast as asynchronous ones. A long loop of them awaits this, which lets
 * the event loop turn every few milliseconds.
 */
export async function pause(): Promise<void> {
  if (performance.now() - lastPause < 8) return;
  await setImmediate();
  lastPause = performance.now();
}

/** `start` and all below it, without following links. `enters` says which folders are looked into. */
export async function* walk(
  root: string,
  start: RawPath,
  enters: (name: RawPath) => boolean = () => true,
): AsyncGenerator<[RawPath, Stats][]> {
  const stats = statAt(root, start);
  if (stats) yield [[start, stats]];
  const pending = stats?.isDirectory() ? [start] : [];
  for (const folder of pending) {
    const entries: [RawPath, Stats][] = [];
    for (const name of namesAt(root, folder) ?? []) {
      const found = statAt(root, below(folder, name));
      if (!found || (found.isDirectory() && !enters(name))) continue;
      entries.push([below(folder, name), found]);
      if (found.isDirectory()) pending.push(below(folder, name));
    }
    yield entries;
    await pause();
  }
}
