import path from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { isInside, realPath } from '../common/paths.ts';

/** The folders that path patterns start from. */
export interface Anchors {
  home: string;
  /** For `./x` and `x`. */
  folders: string[];
  /** For `/x`. */
  roots: string[];
}

/** Lines of a `.gitignore` that would lie in `base`. */
interface Group {
  base: string;
  lines: Ignore;
  /** How many names below `base` a line can reach. */
  depth: number;
}

/** Some file systems take these spellings for one name. */
const fold = (text: string) => text.normalize('NFC').toLowerCase();

/** A pattern as lines of ignore files. Its leading plain folders go into the base, so `..` and links resolve. */
function linesOf(pattern: string, { home, folders, roots }: Anchors): { base: string; line: string }[] {
  const [, start = '', rest = ''] = /^(\/\/|~\/|\/|\.\/)?(.*)$/s.exec(pattern) ?? [];
  // Claude Code takes `secrets/**` for a folder of that name at any depth.
  const body = rest.replace(/(?<=[^*/].*)\/\*\*$/, '/') || '**';
  if (!start && !/\/./.test(body)) return folders.map((base) => ({ base, line: body.replace(/^#/, '\\#') }));
  const plain = /^(?:[^*?[\\/]*\/(?=.))*/.exec(body)?.[0] ?? '';
  const anchors = { '//': ['/'], '~/': [home], '/': roots }[start] ?? folders;
  return anchors
    .map((anchor) => path.resolve(anchor, `./${plain}`))
    .flatMap((base) => [...new Set([base, realPath(base)])])
    .map((base) => ({ base, line: `/${body.slice(plain.length)}` }));
}

/** The paths that some gitignore-style patterns cover. A `!` takes back only from its own list. */
export class PathPatterns {
  readonly groups: Group[] = [];

  constructor(lists: (Anchors & { patterns: string[] })[]) {
    for (const list of lists) {
      const groups = new Map<string, Group>();
      for (const pattern of list.patterns) {
        const sign = pattern.startsWith('!') ? '!' : '';
        for (const { base, line } of linesOf(pattern.slice(sign.length), list)) {
          const group = groups.get(base) ?? { base, lines: ignore({ allowRelativePaths: true }), depth: 0 };
          const isBounded = line.startsWith('/') && !line.includes('**');
          group.lines.add(sign + line.normalize('NFC'));
          group.depth = Math.max(group.depth, isBounded ? line.split('/').filter(Boolean).length : Infinity);
          groups.set(base, group);
        }
      }
      this.groups.push(...groups.values());
    }
  }

  /** Whether an absolute path is covered, itself or by a folder above it. */
  covers(file: string, isFolder = false): boolean {
    const target = fold(file);
    return this.groups.some(({ base, lines }) => {
      const inner = isInside(fold(base), target) && path.relative(fold(base), target);
      return inner && lines.ignores(isFolder ? `${inner}/` : inner);
    });
  }

  /** Whether something below a folder may be covered. With `byName`, only by a pattern that spells out the folder. */
  reaches(folder: string, byName = false): boolean {
    const target = fold(folder);
    return this.groups.some(
      ({ base, depth }) =>
        isInside(target, fold(base)) ||
        (!byName && isInside(fold(base), target) && path.relative(fold(base), target).split('/').length < depth),
    );
  }
}
