/**
 * The two marks that a process hands down to all its descendants. One is a variable. The other, on Linux, is a number
 * in the limit on file locks, which the kernel does not enforce: it outlives `env -i` and a rewritten process title.
 */
import { createHash } from 'node:crypto';
import { textOf } from '../common/files.ts';
import { findProgram, pathFolders, SYSTEM_FOLDERS } from '../common/programs.ts';

/** Holds a tree's tag: `<owner>.<something>`, without spaces. */
export const TAG_VARIABLE = 'SUBAGENT_PROCESS_TAG';

const nineDigits = (text: string) =>
  String(createHash('sha256').update(text).digest().readUIntBE(0, 6) % 1e9).padStart(9, '0');

/** The limit that stands for a tag. For an owner's id, the digits that the limits of all its tags begin with. */
export function limitFor(tagOrOwnerId: string): string {
  const [owner = ''] = tagOrOwnerId.split('.');
  return `1${nineDigits(owner)}${owner === tagOrOwnerId ? '' : nineDigits(tagOrOwnerId)}`;
}

/** Whether these `NAME=value` entries hold this tag, or a tag of this owner. */
export function hasTag(variables: string[], tagOrOwnerId: string): boolean {
  const wanted = `${TAG_VARIABLE}=${tagOrOwnerId}`;
  return variables.some((variable) => variable === wanted || variable.startsWith(`${wanted}.`));
}

/** Whether this process, whose environment is `env`, was started by one of an owner's trees. */
export const descendsFrom = (owner: string, env: Record<string, string | undefined>): boolean =>
  hasTag([`${TAG_VARIABLE}=${env[TAG_VARIABLE]}`], owner) ||
  new RegExp(`^Max file locks +${limitFor(owner)}`, 'm').test(textOf('/proc/self/limits'));

/** The command, run through `prlimit` where that can set the tag's limit. */
export function withLimit(tag: string, command: string[], searchPath?: string): string[] {
  const mayBeSet = /^Max file locks +\S+ +unlimited/m.test(textOf('/proc/self/limits'));
  const prlimit = mayBeSet && findProgram('prlimit', SYSTEM_FOLDERS);
  // A missing program must fail to start, which `prlimit` would turn into an ordinary exit.
  if (!prlimit || !findProgram(command[0] ?? '', pathFolders(searchPath))) return command;
  return [prlimit, `--locks=${limitFor(tag)}:`, '--', ...command];
}
