import { judge, type Scope } from '../../guard/judge.ts';
import { isOpaque, show } from '../../guard/marks.ts';

/** The absolute paths that a call names, as the guard reads it, with their links followed. */
export function pathsOf(call: { tool: string; input: unknown }, scope: Scope): string[] {
  const paths = new Set<string>();
  judge(call, {
    ...scope,
    onPath({ disk }, _access, spelled, cwd) {
      if (!spelled || isOpaque(spelled)) return;
      for (const place of disk.places(spelled, cwd, true)) paths.add(show(place.path));
    },
  });
  return [...paths];
}
