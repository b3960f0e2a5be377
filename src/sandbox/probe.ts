import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { type ExecaError, execa } from 'execa';
import { messageOf } from '../common/errors.ts';
import { realPath } from '../common/paths.ts';
import { oneLine } from '../common/text.ts';
import type { Sandbox } from './sandbox.ts';

/** Writes where it may and where it may not, and prints a hidden file if it can. */
const ATTEMPTS = 'echo > inside; echo > "$1/outside"; read -r line < "$1/.ssh/key" && echo "$line"; exit 0';

/** Tries a sandbox on scratch folders. Gives the reason why it cannot be trusted, or nothing if it confines. */
export async function probe(wrap: Sandbox['wrap']): Promise<string | undefined> {
  let root: string | undefined;
  try {
    root = realPath(mkdtempSync(path.join(tmpdir(), 'gsa-probe-')));
    const home = root;
    const workspace = path.join(home, 'workspace');
    const sessionRoot = path.join(home, 'sessions');
    const temp = path.join(sessionRoot, 'temp');
    for (const folder of [workspace, temp, path.join(home, '.ssh')]) mkdirSync(folder, { recursive: true });
    writeFileSync(path.join(home, '.ssh/key'), 'visible\n');

    const folders = { cwd: workspace, workspace, temp, home, sessionRoot, writable: [], readable: [] };
    const confinement = { ...folders, readOnly: false, env: {}, serverEnv: {} };
    const { command, env } = wrap(['/bin/sh', '-c', ATTEMPTS, 'probe', home], confinement);
    const [program = '', ...args] = command;
    const { stdout } = await execa(program, args, {
      cwd: workspace,
      env,
      extendEnv: false,
      timeout: 10_000,
      killSignal: 'SIGKILL',
    });

    if (!existsSync(path.join(workspace, 'inside'))) return 'it did not run a command';
    return stdout.includes('visible') || existsSync(path.join(home, 'outside')) ? 'it does not confine' : undefined;
  } catch (error) {
    const { stderr, command } = error as Partial<ExecaError<object>>;
    return oneLine(stderr || (command ? 'it failed without a message' : messageOf(error)), 120);
  } finally {
    if (root) rmSync(root, { recursive: true, force: true });
  }
}
