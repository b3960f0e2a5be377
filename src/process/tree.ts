import { constants } from 'node:os';
import type { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { logFailure } from '../common/debug.ts';
import { endFamily, type Family, familyLister, signal } from './family.ts';
import { createGroupFile, GROUPS_VARIABLE } from './groups.ts';
import { TAG_VARIABLE, withLimit } from './marks.ts';
import type { ProcessEntry } from './table.ts';

/** A daemon may hold the pipes of a process that has exited, so their end is awaited only this long. */
const DRAIN_MS = 200;

export interface ProcessTree {
  /** Errors in writing are only logged. */
  readonly stdin: Writable;
  /** Output is not kept: what has no reader by the next turn of the event loop is discarded. */
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** False once the root has exited or failed to start. */
  readonly running: boolean;
  /**
   * Resolves once the root has exited and its output is read. Never rejects. The code is 128+n for a signal, and 127,
   * with `error`, if it could not start.
   */
  readonly exited: Promise<{ code: number; signal?: string; error?: string }>;
  /** Notes the processes that make up the program itself. Call it once, before the program runs any command. */
  markReady(): Promise<void>;
  /** Ends all that the program has started since `markReady`, if that was called, and leaves it usable. Never rejects. */
  endCommands(): Promise<void>;
  /** Ends the root and all that it started, and destroys the pipes. Idempotent. Never rejects. */
  end(): Promise<void>;
}

export interface StartOptions {
  cwd: string;
  env: Record<string, string>;
  /** The command is bubblewrap with its own PID namespace, which keeps orphans under the root and ends with it. */
  contained?: boolean;
}

/** Starts a command in a session of its own. `onEnded` is called when `end` has finished. */
export function startTree(
  command: string[],
  { cwd, env, contained = false }: StartOptions,
  { tag, treeFolder, onEnded }: { tag: string; treeFolder: string; onEnded(): void },
): ProcessTree {
  const groupFile = contained ? undefined : createGroupFile(treeFolder);
  const [program = '', ...args] = contained ? command : withLimit(tag, command, env.PATH);
  // execa throws at a null byte, before there is a process to fail. An empty program fails in the usual way.
  const hasNullByte = command.some((word) => word.includes('\0'));
  const subprocess = execa(hasNullByte ? '' : program, hasNullByte ? [] : args, {
    cwd,
    env: { ...env, [TAG_VARIABLE]: tag, [GROUPS_VARIABLE]: groupFile?.path },
    extendEnv: false,
    buffer: false,
    reject: false,
    cleanup: false,
    detached: true,
  });
  const { pid, stdin, stdout, stderr } = subprocess;
  if (pid) groupFile?.recordRoot(pid);
  stdin.on('error', logFailure(`writing to ${command[0]}`));

  const root = () => (subprocess.exitCode === null && subprocess.signalCode === null ? pid : undefined);
  const family: Family = { tagOrOwner: tag, treeFolders: groupFile ? [treeFolder] : [], root };
  const mayHaveProcesses = () => (contained ? root() : pid) !== undefined;
  const drained = () => sleep(DRAIN_MS, undefined, { ref: false });

  async function waitForExit(): ProcessTree['exited'] {
    if (!pid) {
      const error = hasNullByte ? 'The command contains a null byte.' : (await subprocess).originalMessage;
      return { code: 127, error: error || 'The command could not start.' };
    }
    await Promise.race([subprocess, new Promise((resolve) => subprocess.once('exit', resolve)).then(drained)]);
    const { exitCode, signalCode } = subprocess;
    return signalCode ? { code: 128 + constants.signals[signalCode], signal: signalCode } : { code: exitCode ?? 1 };
  }

  async function end(): Promise<void> {
    if (mayHaveProcesses()) await endFamily(family, { useTreeKill: !contained }).catch(logFailure('ending a tree'));
    // The root's group can be ended even where processes cannot be listed.
    if (pid && root()) signal(-pid, 'SIGKILL');
    await Promise.race([exited, drained()]);
    for (const pipe of [stdin, stdout, stderr]) pipe.destroy();
    groupFile?.remove();
    onEnded();
  }

  const exited = waitForExit();
  let ready: Promise<ProcessEntry[] | undefined> | undefined;
  let ending: Promise<void> | undefined;
  return {
    stdin,
    stdout,
    stderr,
    exited,
    get running() {
      return root() !== undefined;
    },
    async markReady() {
      ready ??= familyLister(family)().catch(logFailure('listing a program'));
      await ready;
    },
    async endCommands() {
      const own = await ready;
      if (ending || !own || !mayHaveProcesses()) return ending;
      const spared = new Set(own.map(({ identity }) => identity));
      await endFamily(family, { spared })
        .then(() => ending ?? groupFile?.forgetCommands())
        .catch(logFailure('ending commands'));
    },
    end: () => (ending ??= end()),
  };
}
