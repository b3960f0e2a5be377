import type { Stats } from 'node:fs';
import path from 'node:path';
import { statOf } from '../common/files.ts';
import { isInside, realPath } from '../common/paths.ts';

export type Access = 'hidden' | 'read' | 'write';

/** What a command may do in and below a path, unless a deeper rule says otherwise. With no rule, it may read. */
export interface PathRule {
  path: string;
  access: Access;
  stats: Stats;
  /** A symbolic link to recreate, where a hidden folder held it. */
  link?: string;
  /** For a hidden file: a copy without its secrets, to show in its place. */
  standIn?: string;
  /** A folder to show here in place of what is on disk. */
  source?: string;
}

/** A rule as the policy asks for it. `reveal` only lifts hiding, and `protect` only takes writing away. */
export interface PathRequest extends Omit<PathRule, 'access'> {
  access: Access | 'reveal' | 'protect';
}

/** Requests for those of the paths that exist, by their real paths. */
export function request(access: PathRequest['access'], targets: string[]): PathRequest[] {
  return targets.flatMap((target) => {
    const stats = statOf(target);
    if (!stats) return [];
    const real = realPath(target);
    const keepsLink = real !== target && (access === 'reveal' || access === 'write');
    const link: PathRequest[] = keepsLink ? [{ path: target, access: 'reveal', stats, link: real }] : [];
    return [{ path: real, access, stats }, ...link];
  });
}

function accessFor({ access }: PathRequest, current: Access): Access {
  if (access === 'reveal') return current === 'hidden' ? 'read' : current;
  if (access === 'protect') return current === 'write' ? 'read' : current;
  return access;
}

/**
 * The fewest rules that grant the requests, parents first. Of two requests for one path, the later one wins.
 *
 * A rule follows its path when a folder above it is renamed, which would free the name for something else. So each
 * writable folder above a rule gets a rule too: a path that has a rule cannot be renamed or removed.
 */
export function resolveRules(requests: PathRequest[]): PathRule[] {
  const rules: PathRule[] = [];
  const ruleAbove = (target: string) => rules.findLast((rule) => isInside(rule.path, target));

  for (const wanted of requests.toSorted((a, b) => a.path.length - b.path.length)) {
    const access = accessFor(wanted, ruleAbove(wanted.path)?.access ?? 'read');
    if (ruleAbove(wanted.path)?.path === wanted.path) {
      if (!wanted.source && (wanted.link || access === ruleAbove(wanted.path)?.access)) continue;
      rules.splice(
        rules.findIndex((rule) => rule.path === wanted.path),
        1,
      );
    }
    const above = ruleAbove(wanted.path);
    // A writable folder inside another keeps its own rule, so that it cannot be swapped for a link.
    if (access === (above?.access ?? 'read') && wanted.access !== 'write' && !wanted.standIn) continue;

    if (above?.access === 'write' && !above.source) {
      const between: string[] = [];
      for (let folder = path.dirname(wanted.path); folder !== above.path; folder = path.dirname(folder)) {
        between.unshift(folder);
      }
      for (const pinned of request('write', between)) rules.push({ ...pinned, access: 'write' });
    }
    rules.push({ ...wanted, access });
  }
  return rules;
}
