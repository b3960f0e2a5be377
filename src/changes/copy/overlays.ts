import { readdirSync } from 'node:fs';
import { attempt } from '../../common/files.ts';
import { generatedKind } from '../../common/generated.ts';
import { below, namesAt, onDisk, pause, type RawPath, statAt, toText } from '../raw-path.ts';
import { CLOCK_SLACK_MS } from '../snapshots.ts';
import type { Untracked } from '../survey.ts';

/** A folder of the project that a copy shares. What the agent writes there goes into a layer of its own. */
export interface Overlay {
  path: RawPath;
  kind: Untracked;
  /** Names the layer. A new name makes the sandbox mount the folder afresh. */
  layer: string;
}

export const isCache = (name: RawPath): boolean => generatedKind(name) === 'cache';

/**
 * Whether packages in a folder have been installed, removed or replaced since `time`. Those change the folders that
 * hold them, so files are looked at only at the top. That folder's own time is left out, as tools put caches there.
 */
export async function isReinstalled(root: string, top: RawPath, time: number): Promise<boolean> {
  const pending = (namesAt(root, top) ?? []).filter((name) => !isCache(name)).map((name) => below(top, name));
  for (const entry of pending) {
    const stats = statAt(root, entry);
    if (!stats || stats.ctimeMs > time - CLOCK_SLACK_MS) return true;
    if (!stats.isDirectory()) continue;
    const inside = attempt(() => readdirSync(onDisk(root, entry), { withFileTypes: true, encoding: 'latin1' })) ?? [];
    for (const each of inside) if (each.isDirectory() && !isCache(each.name)) pending.push(below(entry, each.name));
    await pause();
  }
  return false;
}

const REMOVER = /\b(?:rm|rmdir|mv|rimraf)\s[^;&|\n]*/g;

/**
 * A mount point cannot be removed or renamed. Gives the overlays that a command is about to do that to, or that its
 * output shows to have been in the way.
 */
export function overlaysInTheWay(overlays: Overlay[], { command = '', output = '' }): Overlay[] {
  const removals = command.match(REMOVER) ?? [];
  const wasBusy = /resource busy|EBUSY/i.test(output);
  return overlays.filter(({ path }) => {
    const name = toText(path).split('/').at(-1) ?? '';
    const removes = (removal: string) =>
      removal.split(/[\s"']+/).some((word) => `/${word}/`.replace(/\/+$/, '').endsWith(`/${name}`));
    return removals.some(removes) || (wasBusy && output.includes(name));
  });
}
