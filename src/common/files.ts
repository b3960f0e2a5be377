import { randomUUID } from 'node:crypto';
import {
  type Dirent,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from 'node:fs';

/** File times come from a coarser clock than ours, so a second change this soon may leave the same one. */
export const CLOCK_SLACK_MS = 20;

/** The result of a file operation, or nothing when the file is gone or out of reach. */
export function attempt<Value>(action: () => Value): Value | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** Follows links. Gives nothing for a path that is absent or out of reach. */
export const statOf = (target: string | Buffer): Stats | undefined =>
  attempt(() => statSync(target, { throwIfNoEntry: false }));

/** The text of a regular file of under `limit` bytes. Anything else reads as empty: a named pipe would block for ever. */
export function textOf(file: string | Buffer, limit = Infinity): string {
  const stats = statOf(file);
  return stats?.isFile() && stats.size < limit ? (attempt(() => readFileSync(file, 'utf8')) ?? '') : '';
}

/** The names in a folder. None for one that is absent or out of reach. */
export const namesIn = (folder: string): string[] => attempt(() => readdirSync(folder)) ?? [];

export const entriesOf = (folder: string): Dirent[] =>
  attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [];

/**
 * Writes an owner-only file whole or not at all, by way of `pending`. write-file-atomic would install and remove a
 * dozen signal handlers for each, which costs more than the write.
 */
export function replaceFile(file: string, data: string | Buffer, pending = `${file}.${randomUUID()}`): void {
  try {
    writeFileSync(pending, data, { mode: 0o600 });
    renameSync(pending, file);
  } catch (error) {
    attempt(() => rmSync(pending));
    throw error;
  }
}
