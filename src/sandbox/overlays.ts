import { mkdirSync, mkdtempSync } from 'node:fs';
import path from 'node:path';
import { execa, execaSync } from 'execa';
import { debug, logFailure } from '../common/debug.ts';
import { statOf } from '../common/files.ts';
import { shortHash } from '../common/hash.ts';
import { SYSTEM_FOLDERS } from '../common/programs.ts';
import { removeTree } from '../common/system.ts';
import type { Confinement, OverlayMount, Overlays } from './sandbox.ts';
import { agentFolder, supportFolder } from './stand-ins.ts';

const PLAIN = { cwd: '/', env: { PATH: SYSTEM_FOLDERS.join(':') }, extendEnv: false };

const sources = (layers: string[]) => layers.flatMap((layer) => ['--overlay-src', layer]);

export const overlayArguments = ({ lower, upper, work, target }: OverlayMount): string[] => [
  ...sources(lower),
  ...['--overlay', upper, work, target],
];

/**
 * Covers a package cache, so that what is written there stays with the agent. Two live overlays cannot share their
 * top layer, so any other command gets the child's layer below one that vanishes with it.
 */
export function cacheOverlay(
  target: string,
  { temp, keepsDownloads }: Pick<Confinement, 'temp' | 'keepsDownloads'>,
): string[] {
  const layer = (name: string) => agentFolder(temp, shortHash(target, 8), name);
  const lower = [statOf(target) ? target : layer('empty')];
  return keepsDownloads
    ? overlayArguments({ lower, upper: layer('upper'), work: layer('work'), target })
    : [...sources([...lower, layer('upper')]), '--tmp-overlay', target];
}

const triedCaches = new Map<string, boolean>();

/** Whether `cacheOverlay` works on all of these folders. It is tried once. */
export function canOverlayCaches(program: string, sessionRoot: string, folders: string[]): boolean {
  const key = JSON.stringify([program, sessionRoot, folders]);
  const known = triedCaches.get(key);
  if (known !== undefined) return known;
  const scratch = mkdtempSync(path.join(supportFolder(sessionRoot), 'probe'));
  const mounts = folders.flatMap((target) =>
    [true, false].flatMap((keepsDownloads) => cacheOverlay(target, { temp: `${scratch}/agent`, keepsDownloads })),
  );
  const { failed, stderr } = execaSync(program, ['--ro-bind', '/', '/', ...mounts, '--', 'true'], {
    ...PLAIN,
    reject: false,
    timeout: 10_000,
  });
  if (failed) debug('no overlays on the package caches', stderr);
  void removeTree(scratch).catch(logFailure('removing a probe'));
  triedCaches.set(key, !failed);
  return !failed;
}

/** Overlays need bubblewrap 0.11, and file systems that allow them both below and above. So each folder is tried. */
export function overlaysWith(program: string): Overlays {
  const run = (mounts: string[], command: string[]) =>
    execa(program, ['--die-with-parent', '--bind', '/', '/', ...mounts, '--', ...command], PLAIN);

  async function tryOn(lower: string, place: string): Promise<boolean> {
    const scratch = mkdtempSync(path.join(place, 'probe'));
    const mount = (name: string, layers: string[]) => {
      const [upper = '', work = '', target = ''] = ['upper', 'work', 'target'].map(
        (part) => `${scratch}/${name}-${part}`,
      );
      for (const folder of [upper, work, target]) mkdirSync(folder);
      return { lower: layers, upper, work, target };
    };
    try {
      // A check mounts the child's layer below its own, while the child still has it.
      const child = mount('child', [lower]);
      const check = mount('check', [lower, child.upper]);
      const done = run([child, check].flatMap(overlayArguments), ['mkdir', `${check.target}/.gsa-probe`]);
      return (await done.catch(logFailure(`no overlay on ${lower}`))) !== undefined;
    } finally {
      void removeTree(scratch).catch(logFailure('removing a probe'));
    }
  }

  const tried = new Map<string, Promise<boolean>>();
  return {
    workOn(lower, place) {
      const answer = tried.get(lower) ?? tryOn(lower, place).catch(() => false);
      tried.set(lower, answer);
      return answer;
    },
    async flatten(layers, mountPoint, target) {
      await run(
        [...sources(layers), '--ro-overlay', mountPoint],
        ['cp', '-RP', '--preserve=mode,timestamps', mountPoint, target],
      );
    },
  };
}
