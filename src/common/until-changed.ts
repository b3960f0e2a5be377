import type { Stats } from 'node:fs';
import { CLOCK_SLACK_MS, statOf } from './files.ts';

const REMEMBERED = 20_000;

/** Makes `read` cost one `stat` while its file or folder is unchanged. A path that is absent gives nothing. */
export function untilChanged<Value>(read: (target: string, stats: Stats) => Value[]): (target: string) => Value[] {
  const known = new Map<string, { ino: number; changed: number; values: Value[] }>();
  return (target) => {
    const stats = statOf(target);
    if (!stats) return [];
    const last = known.get(target);
    if (last?.ino === stats.ino && last.changed === stats.ctimeMs) return last.values;
    // Some file systems keep times to two seconds.
    const isSettled = Date.now() - stats.ctimeMs > (stats.ctimeMs % 1000 === 0 ? 2000 : CLOCK_SLACK_MS);
    const values = read(target, stats);
    if (known.size >= REMEMBERED) known.clear();
    if (isSettled) known.set(target, { ino: stats.ino, changed: stats.ctimeMs, values });
    return values;
  };
}
