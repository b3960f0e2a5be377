import { accessSync, constants, type Stats } from 'node:fs';
import path from 'node:path';
import { attempt } from '../common/files.ts';
import { ALWAYS_GENERATED, GENERATED_SIGNS, type GeneratedKind, generatedKind } from '../common/generated.ts';
import { lazy } from '../common/lazy.ts';
import { declined, fieldsOf, type Git } from '../git/git.ts';
import { findRepository, type Repository, repositoryAt } from '../git/repository.ts';
import { initStore } from './objects.ts';
import {
  below,
  isText,
  isWithin,
  namesAt,
  onDisk,
  parentOf,
  parentsOf,
  pause,
  type RawPath,
  statAt,
  toText,
  walk,
} from './raw-path.ts';
import { type Stamp, Stamps } from './stamps.ts';

/** A larger file is never stored. */
export const LARGE_BYTES = 100 * 2 ** 20;
/** An ignored folder with more entries, or with more than `LARGE_BYTES`, is dealt with as a whole. */
const BULKY_ENTRIES = 1000;

/** Why a path's content is not followed. `ignored` is a file that git ignores, or a bulky folder. */
export type Untracked = GeneratedKind | 'ignored' | 'large' | 'unreadable';

/** What a folder holds, as the tracking of changes sees it. */
export interface Survey {
  startedAt: number;
  files: Stamps;
  folders: RawPath[];
  untracked: Map<RawPath, Untracked>;
  repositories: Repository[];
}

/** What looking at a project takes. */
export interface Project {
  git: Git;
  /** The top of the repository that holds the workspace, or else the workspace. */
  root: string;
  /** The way from `root` to the workspace. */
  prefix: RawPath;
  /** Paths that are neither copied nor followed, such as a session root inside the project. */
  omitted: RawPath[];
  /** A place for an empty git folder, through which git reads the `.gitignore` files of a plain folder. */
  emptyGitDir: string;
}

export interface SurveyOptions {
  /** Looks at this part alone. */
  only?: RawPath;
  /** Files and folders that are followed even if git ignores them. */
  tracked?: Pick<Set<RawPath>, 'has'>;
  /**
   * What was untracked earlier. That stays so, which keeps an edit to `.gitignore` from passing for an added file.
   * Any other ignored file is new, and is followed unless a tool generated it.
   */
  earlier?: Map<RawPath, Untracked>;
  /** Followed files that have only just been looked at. */
  seen?: Stamps;
}

/** The folder whose files belong together with a workspace. One that its repository ignores is a project of its own. */
export async function projectRoot(git: Git, workspace: string, home: string): Promise<string> {
  const repository = findRepository(workspace, home);
  if (!repository || repository.root === workspace) return workspace;
  const ignored = await git.inRepository(repository, ['check-ignore', workspace]).catch(declined);
  return ignored ? workspace : repository.root;
}

/** Whether a folder holds more than this, found without reading the rest. */
export async function exceeds(root: string, folder: RawPath, bytes = LARGE_BYTES, entries = BULKY_ENTRIES) {
  for await (const found of walk(root, folder)) {
    for (const [, stats] of found) bytes -= stats.size;
    entries -= found.length;
    if (bytes < 0 || entries < 0) return true;
  }
  return false;
}

const kindByName = (file: RawPath) => file.split('/').map(generatedKind).find(Boolean);

const UID = process.getuid?.();

/** A file without any permission stands in for one that is mounted in the sandbox. */
const isReadable = (root: string, file: RawPath, { mode, uid }: Stats): boolean =>
  uid === UID ? (mode & 0o400) !== 0 : attempt(() => accessSync(onDisk(root, file), constants.R_OK) ?? true) === true;

/** One repository's view of the files below it. Git is asked when an answer is first needed. */
function rulesAt({ git, emptyGitDir }: Project, root: string, top: RawPath, repository: Repository | undefined) {
  const list = async (args: string[]) => {
    const ask = (gitDir: string) =>
      git.inRepository({ root: path.join(root, toText(top)), gitDir }, ['ls-files', '-z', ...args]);
    // A repository that git cannot read still has its .gitignore files.
    const answer = repository && (await ask(repository.gitDir).catch(declined));
    return fieldsOf(answer ?? (await ask(initStore(emptyGitDir))));
  };
  return {
    ignored: lazy(async () => {
      const generated = ALWAYS_GENERATED.map((name) => `--exclude=${name}`);
      const listed = await list(['--others', '--ignored', '--directory', '--exclude-standard', ...generated]);
      const ignored = new Set(listed.map((name) => below(top, name.replace(/\/$/, ''))));
      // Git also lists a folder that merely holds nothing but ignored files, and then lists those too.
      for (const entry of [...ignored]) ignored.delete(parentOf(entry));
      return ignored;
    }),
    /** Whether it has any file in this folder in its index. */
    tracks: async (folder: RawPath) => (await list([`:(literal)${path.join(root, toText(folder))}`])).length > 0,
  };
}

type Rules = ReturnType<typeof rulesAt>;

/** Looks through `root`, which is the project or a copy of it. Git says what is ignored, in each repository there. */
export async function survey(project: Project, root: string, options: SurveyOptions = {}): Promise<Survey> {
  const { only = '', tracked, earlier, seen } = options;
  const found: Survey = {
    startedAt: Date.now(),
    files: new Stamps(),
    folders: [],
    untracked: new Map(),
    repositories: [],
  };

  async function folderKind(folder: RawPath, names: RawPath[], rules: Rules, isIgnored: boolean) {
    const sign = Object.entries(GENERATED_SIGNS).find(([name]) => names.includes(name))?.[1];
    if (!isIgnored) return sign && !(await rules.tracks(folder)) ? sign : undefined;
    return kindByName(folder) ?? sign ?? ((await exceeds(root, folder)) ? 'ignored' : undefined);
  }

  function fileKind(file: RawPath, stats: Stats, isIgnored: boolean): Untracked | undefined {
    if (!stats.isSymbolicLink() && !(stats.isFile() && isReadable(root, file, stats))) return 'unreadable';
    const ignoredAs = isIgnored ? (kindByName(file) ?? 'ignored') : undefined;
    return ignoredAs ?? (stats.size > LARGE_BYTES ? 'large' : undefined);
  }

  /** `outer` is absent at the top. */
  async function visit(folder: RawPath, names: RawPath[], outer: Rules | undefined, inIgnored: boolean) {
    const mayBeTop = !inIgnored && names.includes('.git') && isText(folder);
    const repository = mayBeTop ? repositoryAt(path.join(root, toText(folder))) : undefined;
    if (repository) found.repositories.push(repository);
    const rules = outer && !repository ? outer : rulesAt(project, root, folder, repository);
    const ignoredAtFirst = earlier ? undefined : await rules.ignored();
    const isIgnoredNow = async (entry: RawPath) => {
      const ignored = await rules.ignored();
      return [...parentsOf(entry), entry].some((part) => ignored.has(part));
    };
    const isInGenerated = kindByName(folder) !== undefined;
    const [files, seenHere] = [new Map<RawPath, Stamp>(), seen?.in(folder)];

    for (const name of names) {
      const entry = below(folder, name);
      let kind = earlier?.get(entry);
      const known = !kind && seenHere?.get(name);
      if (known) {
        files.set(name, known);
        continue;
      }
      const isWanted = isWithin(only, entry) || isWithin(entry, only);
      const stats =
        isWanted && name.toLowerCase() !== '.git' && !project.omitted.includes(entry) && statAt(root, entry);
      if (!stats) continue;
      const isFollowed = () => tracked?.has(entry) ?? false;
      const isIgnored = ignoredAtFirst
        ? inIgnored || ignoredAtFirst.has(entry)
        : !kind && (isInGenerated || generatedKind(name) !== undefined) && !isFollowed() && (await isIgnoredNow(entry));
      const inside = !kind && stats.isDirectory() ? namesAt(root, entry) : undefined;
      if (!inside) kind ??= fileKind(entry, stats, isIgnored && !isFollowed());
      else if (!isFollowed()) kind = await folderKind(entry, inside, rules, isIgnored);

      if (kind) found.untracked.set(entry, kind);
      else if (!inside) files.set(name, stats);
      else {
        found.folders.push(entry);
        await visit(entry, inside, rules, isIgnored);
      }
    }
    found.files.add(folder, files);
    await pause();
  }

  const names = namesAt(root, '');
  // It would otherwise read as every file deleted.
  if (!names) throw new Error(`The folder ${root} was moved or deleted. Put it back to go on.`);
  await visit('', names, undefined, false);
  return found;
}
