import { DEEP, isOpaque, matches, PLAIN, STAR } from '../marks.ts';
import type { Confined, Uncommitted } from '../scope.ts';

/** What a command throws away: these kinds of uncommitted work, at or below these resolved paths or patterns. */
export interface Loss {
  kinds: (keyof Uncommitted)[];
  paths: string[];
}

export const NO_LOSS: Loss = { kinds: [], paths: [] };

/** Whether a pattern names the file, a folder above it or something below it. */
function overlaps(pattern: string[], file: string[]): boolean {
  for (const [at, segment] of pattern.entries()) {
    if (at >= file.length) return segment !== DEEP;
    if (segment === DEEP) {
      const last = pattern.at(-1) ?? DEEP;
      return last === DEEP || file.slice(at).some((name) => matches(last, name));
    }
    if (!matches(segment.replaceAll(PLAIN, STAR), file[at] ?? '')) return false;
  }
  return true;
}

/** Some file systems ignore case, and how an accent is encoded. */
const segmentsOf = (file: string) => file.normalize().toLowerCase().split('/').filter(Boolean);

export function dropsUncommitted({ kinds, paths }: Loss, confined: Confined): boolean {
  if (paths.length === 0) return false;
  const uncommitted = confined.uncommitted();
  if (!uncommitted) return true;
  const files = kinds.flatMap((kind) => uncommitted[kind]).map(segmentsOf);
  return paths.some((spelled) => {
    const pattern = isOpaque(spelled) ? [] : segmentsOf(spelled);
    return files.some((file) => overlaps(pattern, file));
  });
}
