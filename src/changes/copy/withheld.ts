import { mkdirSync, renameSync } from 'node:fs';
import path from 'node:path';
import { replaceFile, textOf } from '../../common/files.ts';
import { isInside } from '../../common/paths.ts';
import { DenyRules } from '../../denials/rules.ts';
import { asFields, declined, fieldsOf } from '../../git/git.ts';
import { type Repository, repositoryAt } from '../../git/repository.ts';
import { makeFolder } from '../../store/files.ts';
import type { Trash } from '../../store/trash.ts';
import { isWithin, onDisk, parentsOf, type RawPath, statAt, toRaw, toText } from '../raw-path.ts';
import type { Copy } from './copy.ts';
import { removeAt } from './mirror.ts';

/**
 * The files of a copy that its agent may not read. They are moved out for each turn and back after it, so snapshots
 * and checks find the copy whole.
 */
export class Withheld {
  rules = new DenyRules();
  #entries: RawPath[] = [];

  constructor(
    private readonly copy: Copy,
    /** Where they lie during a turn. */
    readonly folder: string,
    private readonly trash: Trash,
  ) {}

  /** `hidden` are absolute paths, in the project or elsewhere. */
  follow(rules: DenyRules, hidden: string[]): void {
    const { root } = this.copy.project;
    this.rules = rules;
    this.#entries = hidden.filter((file) => isInside(root, file)).map((file) => toRaw(path.relative(root, file)));
  }

  /** Those that a mount holds in place, which the sandbox must cover. */
  get mounted(): string[] {
    const { root } = this.copy.project;
    return this.#entries.filter((entry) => this.#isMounted(entry)).map((entry) => path.join(root, toText(entry)));
  }

  /** Whether a path has been moved out and back, which changes its time as a write would. */
  wasMoved(file: RawPath): boolean {
    return this.copy.state.withheld?.some((entry) => isWithin(entry, file)) ?? false;
  }

  /** Keeps git from missing the files or printing their history. Only for git folders that no child has written. */
  async tellGit(repositories: Repository[]): Promise<void> {
    const { project, tree } = this.copy;
    for (const { root } of repositories) {
      const top = toRaw(path.relative(project.root, root));
      const own = this.#entries.flatMap(
        (entry) => (isWithin(top, entry) && entry.slice(top ? top.length + 1 : 0)) || [],
      );
      const repository = own.length > 0 && repositoryAt(path.join(tree, toText(top)));
      if (!repository) continue;
      const denied = new Set(own);
      const listed = await project.git.inRepository(repository, ['ls-files', '-z']).catch(declined);
      const files = fieldsOf(listed ?? '').filter((file) => [...parentsOf(file), file].some((at) => denied.has(at)));
      await project.git
        .inRepository(repository, ['update-index', '--skip-worktree', '-z', '--stdin'], { input: asFields(files) })
        .catch(declined);

      const lines = own.map((entry) => entry.replace(/[^\w./-]/g, '?')).map((at) => `/${at} -diff\n/${at}/** -diff\n`);
      const attributes = path.join(repository.gitDir, 'info/attributes');
      makeFolder(path.dirname(attributes));
      replaceFile(attributes, `${textOf(attributes)}\n${lines.join('')}`);
    }
  }

  moveOut(): void {
    const { tree } = this.copy;
    const entries = this.#entries.filter((entry) => !this.#isMounted(entry));
    if (entries.length === 0) return;
    this.moveBack();
    makeFolder(this.folder);
    this.copy.update({ withheld: entries });
    for (const [index, entry] of entries.entries()) {
      const isThere = statAt(tree, entry) && parentsOf(entry).every((each) => statAt(tree, each)?.isDirectory());
      if (isThere) renameSync(onDisk(tree, entry), onDisk(this.folder, String(index)));
    }
  }

  /** Works after a crash too. `onReplaced` is told first of whatever the agent has put in their way. */
  moveBack(onReplaced?: (entry: RawPath) => void): void {
    const { tree, state } = this.copy;
    const clear = (entry: RawPath) => {
      if (statAt(tree, entry)) onReplaced?.(entry);
      removeAt(tree, entry, this.trash);
    };
    for (const [index, entry] of (state.withheld ?? []).entries()) {
      if (!statAt(this.folder, String(index))) continue;
      for (const folder of parentsOf(entry)) {
        if (statAt(tree, folder)?.isDirectory()) continue;
        clear(folder);
        mkdirSync(onDisk(tree, folder));
      }
      clear(entry);
      renameSync(onDisk(this.folder, String(index)), onDisk(tree, entry));
    }
  }

  #isMounted(entry: RawPath): boolean {
    const { overlays, readOnly } = this.copy.state;
    return [...overlays.map((overlay) => overlay.path), ...readOnly].some(
      (point) => isWithin(point, entry) || isWithin(entry, point),
    );
  }
}
