import path from 'node:path';
import which from 'which';
import { Refusal } from './errors.ts';

export type Environment = Record<string, string | undefined>;

/** Where the system's own programs are. The user's PATH may lead into a project, or to versions with other options. */
export const SYSTEM_FOLDERS = ['/usr/bin', '/bin', '/run/current-system/sw/bin'];

/** The absolute folders in a `PATH`. */
export function pathFolders(searchPath = ''): string[] {
  return searchPath.split(path.delimiter).filter((folder) => path.isAbsolute(folder));
}

/** The program with this name or absolute path, from the first folder that has it. */
export function findProgram(name: string, folders: string[]): string | undefined {
  // With no folders at all, `which` would search this process's own PATH.
  const search = folders.join(path.delimiter) || path.sep;
  return which.sync(name, { path: search, nothrow: true }) ?? undefined;
}

/** As `findProgram`, but a missing one is refused with what it is needed for. */
export function requireProgram(name: string, folders: string[], purpose: string): string {
  const found = findProgram(name, folders);
  if (!found) throw new Refusal(`${name} was not found on PATH. ${purpose} Install it, or add its folder to PATH.`);
  return found;
}
