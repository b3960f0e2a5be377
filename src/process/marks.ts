/**
 * The two marks that a process hands down to all its descendants. One is a variable. The other, on Linux, is a number
 * in the limit on file locks, which the kernel does not enforce: it outlives `env -i` and a rewritten process title.
 */
import { createHash } from 'node:crypto';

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
