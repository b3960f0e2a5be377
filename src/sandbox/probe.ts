import { existsSync, mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ExecaError, execa } from 'execa';
import { debug, logFailure } from '../common/debug.ts';
import { messageOf } from '../common/errors.ts';
import { realPath } from '../common/paths.ts';
import { oneLine } from '../common/text.ts';
import type { Sandbox } from './sandbox.ts';

/** Writes where it may and where it may not, and prints a hidden file if it can. */
const ATTEMPTS = 'echo > inside; echo > "$1/outside"; read -r line < "$1/.ssh/key" && echo "$line"; exit 0';

const TIMEOUT_MS = 10_000;
const RETRY_DELAYS_MS = [10, 30, 90];

/** Tries a sandbox on scratch folders. Gives the reason why it cannot be trusted, or nothing if it confines. */
export async function probe(wrap: Sandbox['wrap']): Promise<string | undefined> {
  // One that hangs gets a second try, and no more.
  const deadline = Date.now() + 1.5 * TIMEOUT_MS;
  let reason = await probeOnce(wrap);
  for (const delay of RETRY_DELAYS_MS) {
    if (!reason || Date.now() > deadline) break;
    debug('trying the sandbox again', reason);
    await sleep(delay);
    reason = await probeOnce(wrap);
  }
  return reason;
}

async function probeOnce(wrap: Sandbox['wrap']): Promise<string | undefined> {
  let root: string | undefined;
  try {
    root = realPath(mkdtempSync(path.join(existsSync(tmpdir()) ? tmpdir() : '/tmp', 'gsa-probe-')));
    const home = root;
    const workspace = path.join(home, 'workspace');
    const sessionRoot = path.join(home, 'sessions');
    const temp = path.join(sessionRoot, 'temp');
    for (const folder of [workspace, temp, path.join(home, '.ssh')]) mkdirSync(folder, { recursive: true });
    writeFileSync(path.join(home, '.ssh/key'), 'visible\n');

    const folders = { cwd: workspace, workspace, temp, home, sessionRoot, writable: [], readable: [] };
    const confinement = { ...folders, readOnly: false, network: { loopbackPorts: [] }, env: {}, serverEnv: {} };
    const { command, env } = wrap(['/bin/sh', '-c', ATTEMPTS, 'probe', home], confinement);
    const [program = '', ...args] = command;
    const { stdout } = await execa(program, args, {
      cwd: workspace,
      env,
      extendEnv: false,
      timeout: TIMEOUT_MS,
      killSignal: 'SIGKILL',
    });

    if (!existsSync(path.join(workspace, 'inside'))) return 'it did not run a command';
    return stdout.includes('visible') || existsSync(path.join(home, 'outside')) ? 'it does not confine' : undefined;
  } catch (error) {
    const { stderr, command, timedOut } = error as Partial<ExecaError<object>>;
    if (timedOut) return 'it hangs';
    return oneLine(stderr || (command ? 'it failed without a message' : messageOf(error)), 120);
  } finally {
    if (root) await rm(root, { recursive: true, force: true }).catch(logFailure('removing the probe'));
  }
}
