import { readdirSync } from 'node:fs';
import path from 'node:path';
import ignore from 'ignore';
import { attempt, namesIn, textOf } from '../../common/files.ts';
import { generatedKind } from '../../common/generated.ts';
import { isInside, realPath } from '../../common/paths.ts';
import { head } from '../../common/text.ts';
import { topOf } from '../../git/repository.ts';
import { judge } from '../../guard/judge.ts';
import type { Site } from './site.ts';

const LONGEST = 200_000;
const LONGEST_LATER = 40_000;
const LARGEST_FILE = 4 * 2 ** 20;
const IMPORT_DEPTH = 5;

const CODE = /^[ \t]*(```|~~~)[\s\S]*?^[ \t]*\1|`[^`\n]*`/gm;
const IMPORT = /(?<=^|[\s(*_])@((?:\\ |[^\s#])+)/g;
const FRONT_MATTER = /^---\r?\n([\s\S]*?)^---[ \t]*$/m;

/** The patterns that a rule's front matter lists under `paths`. */
function scopeOf(text: string): string[] {
  const matter = text.startsWith('---') ? FRONT_MATTER.exec(text)?.[1] : undefined;
  const listed = /^paths:(.*(?:\r?\n[ \t-].*)*)/m.exec(matter ?? '')?.[1] ?? '';
  const patterns = listed.replace(/^\s*(?:- |\[)|\]\s*$/gm, '').match(/(?:\{[^}]*\}|[^\n\r,"'])+/g) ?? [];
  return patterns.flatMap((pattern) => (pattern.trim() ? expandBraces(pattern.trim().replace(/^\.\//, '/')) : []));
}

function expandBraces(pattern: string, depth = 4): string[] {
  const [, before, choices, after] = /^(.*?)\{([^{}]*)\}(.*)$/.exec(pattern) ?? [];
  if (choices === undefined || depth === 0) return [pattern];
  return choices.split(',', 16).flatMap((choice) => expandBraces(`${before}${choice.trim()}${after}`, depth - 1));
}

/** The project's instructions for agents, found as Claude Code finds them. Each file is given once. */
class Instructions {
  readonly #given = new Set<string>();
  readonly #visited = new Set<string>();
  /** Rules that wait until the child works on one of their `paths`. */
  readonly #scoped: { file: string; folder: string; covers: ignore.Ignore }[] = [];

  /** `mayRead` keeps a link or an import from handing the provider a file that the child could not read itself. */
  constructor(
    private readonly place: { root: string; workspace: string; home: string },
    private readonly mayRead: (file: string) => boolean,
  ) {}

  /** Those of each folder from the project's top down to the workspace. */
  atStart(): string {
    return head(this.#downTo(this.place.workspace).join('\n\n'), LONGEST);
  }

  /** A notice with those that apply to these paths of the project and have not been given, if there are any. */
  around(paths: string[]): string[] {
    const texts = paths.flatMap((file) => [
      ...this.#downTo(file),
      ...this.#scoped.flatMap(({ file: rule, folder, covers }) =>
        file !== folder && isInside(folder, file) && attempt(() => covers.ignores(path.relative(folder, file)))
          ? this.#load(rule)
          : [],
      ),
    ]);
    const notice = `Project instructions for where you are working:\n${head(texts.join('\n\n'), LONGEST_LATER)}`;
    return texts.length > 0 ? [notice] : [];
  }

  #downTo(target: string): string[] {
    const { root, workspace } = this.place;
    if (!isInside(root, target) || this.#visited.has(target)) return [];
    this.#visited.add(target);
    const above = target === root ? [] : this.#downTo(path.dirname(target));
    // What a dependency says to its own developers is no rule of this project.
    const isForeign = path.relative(workspace, target).split(path.sep).some(isInstalled);
    return isForeign ? above : [...above, ...this.#inFolder(target)];
  }

  #inFolder(folder: string): string[] {
    const names = namesIn(folder).sort();
    if (names.length === 0) return [];
    const named = (wanted: string) =>
      names.filter((name) => name.toLowerCase() === wanted).map((name) => path.join(folder, name));
    const own = [...named('claude.md'), path.join(folder, '.claude/CLAUDE.md')].filter((file) => this.#read(file));
    const rulesFolder = path.join(folder, '.claude/rules');
    const rules = (attempt(() => readdirSync(rulesFolder, { recursive: true, encoding: 'utf8' })) ?? [])
      .filter((name) => /\.md$/i.test(name))
      .sort()
      .map((name) => path.join(rulesFolder, name))
      .filter((file) => {
        const patterns = scopeOf(this.#read(file));
        if (patterns.length > 0) this.#scoped.push({ file, folder, covers: ignore().add(patterns) });
        return patterns.length === 0;
      });
    const files = [...(own.length > 0 ? own : named('agents.md')), ...rules, ...named('claude.local.md')];
    return files.flatMap((file) => this.#load(file));
  }

  /** A file's text, and then that of the files which it imports. */
  #load(file: string, depth = 0): string[] {
    const real = realPath(file);
    const text = !this.#given.has(real) && depth <= IMPORT_DEPTH && this.#read(file);
    if (!text) return [];
    this.#given.add(real);
    const imported = [...text.replace(CODE, ' ').matchAll(IMPORT)].flatMap(([, spelled = '']) => {
      const name = spelled.replaceAll('\\ ', ' ').replace(/^~(?=\/)/, () => this.place.home);
      const spellings = new Set([name, name.replace(/[.,;:!?)*_]+$/, '')]);
      return [...spellings].flatMap((each) => this.#load(path.resolve(path.dirname(file), each), depth + 1));
    });
    return [`From ${path.relative(this.place.workspace, file)}:\n${text}`, ...imported];
  }

  #read(file: string): string {
    const real = realPath(file);
    // It is judged after it is read, and must still be where it was, since a child that works in place can swap a link.
    const text = textOf(real, LARGEST_FILE).trim();
    return text && this.mayRead(file) && realPath(file) === real ? text : '';
  }
}

const isInstalled = (name: string) => generatedKind(name) === 'dependencies';

/** They come from the workspace, as the copy may have no files yet. `around` takes paths as the agent sees them. */
export function instructionsAt(site: Site): { atStart: string; around: Instructions['around'] } {
  const { workspace } = site.agent;
  const { home, readable = [] } = site.scope;
  const root = topOf(workspace, home);
  const scope = { ...site.scope, workspace, readable: [...readable, root], locate: undefined };
  const instructions = new Instructions({ root, workspace, home }, (file_path) => {
    const call = { tool: 'Read', input: { file_path } };
    return judge(call, scope).decision === 'allow' && !site.denialOf(call, scope);
  });
  return {
    atStart: instructions.atStart(),
    around: (paths) => instructions.around(paths.map((file) => site.delocalise(file))),
  };
}
