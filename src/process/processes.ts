import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findProgram, pathFolders } from '../common/programs.ts';
import { limitFor, TAG_VARIABLE } from './process-marks.ts';
import { type ProcessEntry, procTable, psTable } from './process-table.ts';

/** bubblewrap kills all that it confines when it ends. So it needs no second mark, and must not get the first signal. */
const SANDBOX_PROGRAM = 'bwrap';
/** After this long, what is left is stuck in the kernel or has become another user's. */
const GIVE_UP_MS = 5000;

function withLimit(tag: string, command: string[], searchPath?: string): string[] {
  const [program = ''] = command;
  if (process.platform !== 'linux' || path.basename(program) === SANDBOX_PROGRAM) return command;
  const prlimit = findProgram('prlimit', ['/usr/bin', '/bin', '/run/current-system/sw/bin']);
  // A program that is missing is left for `spawn` to report.
  if (!prlimit || !findProgram(program, pathFolders(searchPath))) return command;
  const mayBeSet = /^Max file locks +\S+ +unlimited/m.test(readFileSync('/proc/self/limits', 'latin1'));
  return mayBeSet ? [prlimit, `--locks=${limitFor(tag)}:`, '--', ...command] : command;
}

/**
 * Starts a command in a session of its own, with it and all its descendants marked for `endTagged`.
 * The tag is `<ownerId>.<something>`, without spaces, and the owner's id has no dot.
 */
export function spawnTagged(
  tag: string,
  command: string[],
  options: { cwd: string; env: Record<string, string> },
): ChildProcessWithoutNullStreams {
  const [program = '', ...args] = withLimit(tag, command, options.env.PATH);
  const env = { ...options.env, [TAG_VARIABLE]: tag };
  return spawn(program, args, { cwd: options.cwd, env, detached: process.platform !== 'win32', windowsHide: true });
}

/** The processes that are marked or known, their descendants, and the other members of their groups. */
function familyIn(table: ProcessEntry[], known: Set<string>): ProcessEntry[] {
  const ownGroup = table.find(({ pid }) => pid === process.pid)?.group;
  const others = table.filter(({ pid, group }) => pid > 1 && group > 1 && group !== ownGroup);
  const family = new Set(others.filter(({ marked, identity }) => marked || known.has(identity)));
  for (const member of family) {
    for (const other of others) {
      if (other.parent === member.pid || other.group === member.group) family.add(other);
    }
  }
  return [...family];
}

function signal(target: number, name: NodeJS.Signals): void {
  try {
    process.kill(target, name);
  } catch {
    // It has gone already, or is no longer this user's.
  }
}

/**
 * Sends SIGTERM, and SIGKILL after the grace, to everything with this tag or with any tag of this owner. Resolves
 * when all of it has gone. It works from any process. On Windows it does nothing: kill the child itself there.
 */
export async function endTagged(tagOrOwnerId: string, graceMs = 500): Promise<void> {
  if (process.platform === 'win32') return;
  const list = (process.platform === 'linux' ? procTable : psTable)(tagOrOwnerId);
  const known = new Set<string>();
  const started = performance.now();
  let asked = false;

  for (let round = 0; ; round++) {
    const family = familyIn(await list(), known);
    const elapsed = performance.now() - started;
    // A process that is new to us may have forked just before it exited.
    const pending = family.filter(({ running, identity }) => running || !known.has(identity));
    if (pending.length === 0 || elapsed > graceMs + GIVE_UP_MS) return;

    for (const { identity } of pending) known.add(identity);
    if (elapsed >= graceMs && (round > 0 || graceMs === 0)) {
      // A whole group is signalled at once, so none of it can fork in between.
      for (const group of new Set(pending.map((member) => member.group))) signal(-group, 'SIGKILL');
    } else if (!asked) {
      // Only once: what starts after this may be part of a clean exit.
      const commands = pending.filter(({ name, running }) => running && name !== SANDBOX_PROGRAM);
      for (const { pid } of commands) signal(pid, 'SIGTERM');
      asked = commands.length > 0;
    }
    await sleep(elapsed >= graceMs ? 2 : Math.min(2 ** round, 25));
  }
}
