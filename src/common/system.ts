import { execa, type Options } from 'execa';
import { SYSTEM_FOLDERS } from './programs.ts';

export const runSystemProgram = (program: string, args: string[], options: Pick<Options, 'cancelSignal'> = {}) =>
  execa(program, args, {
    ...options,
    env: { PATH: SYSTEM_FOLDERS.join(':'), LC_ALL: 'C' },
    extendEnv: false,
    cleanup: false,
  });

/** Removes a folder, also where it was made read-only. The removal goes on if this process exits. */
export async function removeTree(folder: string): Promise<void> {
  const script = 'rm -rf -- "$1" 2>/dev/null || { chmod -R u+rwX "$1"; rm -rf -- "$1"; }';
  await runSystemProgram('sh', ['-c', script, 'gsa-remove', folder]);
}
