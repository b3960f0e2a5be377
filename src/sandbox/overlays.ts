import { mkdirSync, mkdtempSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { logFailure } from '../common/debug.ts';
import { SYSTEM_FOLDERS } from '../common/programs.ts';
import { removeTree } from '../common/system.ts';
import type { OverlayMount, Overlays } from './sandbox.ts';

const sources = (layers: string[]) => layers.flatMap((layer) => ['--overlay-src', layer]);

export const overlayArguments = ({ lower, upper, work, target }: OverlayMount): string[] => [
  ...sources(lower),
  ...['--overlay', upper, work, target],
];

/** Overlays need bubblewrap 0.11, and file systems that allow them both below and above. So each folder is tried. */
export function overlaysWith(program: string): Overlays {
  const run = (mounts: string[], command: string[]) =>
    execa(program, ['--die-with-parent', '--bind', '/', '/', ...mounts, '--', ...command], {
      cwd: '/',
      env: { PATH: SYSTEM_FOLDERS.join(':') },
      extendEnv: false,
    });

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
