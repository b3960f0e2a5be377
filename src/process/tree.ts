import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

/** A daemon may hold the pipes of a process that has exited, so their end is awaited only this long. */
const DRAIN_MS = 200;

export interface Spawned {
  subprocess: ChildProcessWithoutNullStreams;
  /** Ends the process and all that it started. Never rejects. */
  endTree(): Promise<void>;
}

/** How a process ended, once its output has been read. Rejects if it could not start, or when `signal` aborts. */
export async function exited(
  subprocess: Spawned['subprocess'],
  signal?: AbortSignal,
): Promise<{ code: number | null; signal: NodeJS.Signals | null }> {
  const closed = new Promise((resolve) => subprocess.once('close', resolve));
  await once(subprocess, 'exit', { signal });
  await Promise.race([closed, sleep(DRAIN_MS)]);
  return { code: subprocess.exitCode, signal: subprocess.signalCode };
}
