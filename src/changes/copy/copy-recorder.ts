import { cpSync, existsSync } from 'node:fs';
import path from 'node:path';
import { CLOCK_SLACK_MS } from '../../common/files.ts';
import { isInside } from '../../common/paths.ts';
import { isControlPath } from '../../common/protected-paths.ts';
import { removeTree } from '../../common/system.ts';
import { oneLine } from '../../common/text.ts';
import { DenyRules, type RuleList } from '../../denials/rules.ts';
import { declined } from '../../git/git.ts';
import { type Repository, repositoryAt } from '../../git/repository.ts';
import { controlFiles } from '../../sandbox/control-files.ts';
import { makeFolder } from '../../store/files.ts';
import type { Edit, History } from '../../store/ledger.ts';
import type { AgentChanges } from '../agent-changes.ts';
import { landHistory, type Refs, readHistory, readRefs } from '../commits.ts';
import { type Changeset, combine, contentsOf, invert, SYMLINK, select } from '../edits.ts';
import { below, onDisk, type RawPath, statAt, toRaw, toText } from '../raw-path.ts';
import { loadBase, NOTHING_RECORDED, ownFiles, type Recorder, saveBase, withoutPrefix } from '../recorder.ts';
import type { Snapshot } from '../snapshots.ts';
import { exceeds, LARGE_BYTES } from '../survey.ts';
import { impose } from '../write.ts';
import { pointBack, repointLink } from './clone.ts';
import type { Copy, Filled } from './copy.ts';
import { linkOrCopy, sortUntracked, writtenSince } from './leftovers.ts';

/** The copy as the agent got it. */
interface Base {
  snapshot: Snapshot;
  /** By each repository's folder, relative to the top of the copy. */
  refs: [string, Refs][];
  denials?: RuleList[];
}

const REF_FILES = ['HEAD', 'refs', 'packed-refs', 'reftable'];

const keyOf = ({ path: file, to }: Edit) => `${to?.oid} ${file}`;

/** Records a run in a private copy, where whatever differs from the start is the agent's. */
export class CopyRecorder implements Recorder {
  recorded = NOTHING_RECORDED;
  #base?: Base;
  #turnStartedAt = 0;
  /** What checks have written. It becomes the agent's only if the agent writes it too. */
  #byChecks = new Set<string>();
  /** What does not land, and whether it was saved. */
  readonly #leftovers = new Map<RawPath, boolean>();

  constructor(
    private readonly changes: AgentChanges,
    private readonly copy: Copy,
    private readonly run: { number: number; lands: boolean },
    /** Brings the copy up to date. Without it, the copy is one whose run was cut off. */
    private readonly fill?: () => Promise<Filled>,
  ) {
    if (!fill) this.#base = loadBase(changes.folders.base);
  }

  get snapshots() {
    return this.copy.snapshots;
  }

  async beginTurn(): Promise<void> {
    if (this.#base) {
      const recorded = new Set(this.recorded.changes.edits.map(({ path: file }) => below(this.#prefix, file)));
      const { edits } = await this.copy.snapshots.since(this.#base.snapshot);
      this.#byChecks = new Set(edits.filter((edit) => !recorded.has(edit.path)).map(keyOf));
    } else this.#base = await this.#start();
    this.#turnStartedAt = Date.now();
    this.#markOpen();
    this.copy.withheld.moveOut();
  }

  async endTurn(): Promise<void> {
    if (!this.#base) return;
    const { changes, copy, run } = this;
    copy.withheld.moveBack((file) => this.#leave(file));
    const mayLand = this.#landingRule(new DenyRules(this.#base.denials));
    const [found, histories] = await Promise.all([
      copy.snapshots.since(this.#base.snapshot),
      this.#histories(this.#base, mayLand),
    ]);
    const isByCheck = (edit: Edit) =>
      this.#byChecks.has(keyOf(edit)) &&
      (statAt(copy.tree, edit.path)?.ctimeMs ?? 0) < this.#turnStartedAt - CLOCK_SLACK_MS;
    const tracked = { edits: found.edits.filter((edit) => !isByCheck(edit)), folders: found.folders };

    const keepIn = changes.left(run.number, 'files');
    const untracked = await sortUntracked(copy, this.#base.snapshot, found.untracked, { ...changes, keepIn });
    for (const leftover of untracked.leftovers) this.#leftovers.set(leftover.path, leftover.isKept);
    await this.#saveNewRepositories(found.repositories, keepIn);
    await this.#takeBack(select(tracked, (file) => !mayLand(file) && file));

    for (const { path: file } of untracked.added) if (!mayLand(file)) this.#leave(file);

    const inWorkspace = (file: RawPath) => mayLand(file) && withoutPrefix(this.#prefix, file);
    const work = select({ ...tracked, edits: [...tracked.edits, ...untracked.added] }, inWorkspace);
    await changes.objects.copyFrom(copy.snapshots.store, contentsOf([work]));
    if (!copy.state.isMounted) work.edits = await pointBack(copy.project.root, copy.tree, changes.objects, work.edits);
    const large = untracked.large.flatMap((file) => {
      const name = inWorkspace(file);
      linkOrCopy(onDisk(copy.tree, file), name ? changes.left(run.number, 'large') : keepIn, name || file);
      if (!name) this.#leftovers.set(file, true);
      return name || [];
    });

    copy.update({ installed: [...new Set([...copy.state.installed, ...untracked.installed])] });
    const hasWork = work.edits.length + work.folders.length + histories.length + large.length > 0;
    changes.update(({ waiting }) => ({
      open: undefined,
      waiting: [
        ...waiting.filter((earlier) => earlier.run !== run.number || earlier.isCarried),
        ...(hasWork ? [{ run: run.number, lands: run.lands, ...work, histories, large }] : []),
      ],
    }));
    this.recorded = { changes: work, large, notes: this.#leftoverNotes(keepIn) };
  }

  async duringCheck<Result>(check: () => Promise<Result>): Promise<Result> {
    const stamps = () =>
      this.recorded.changes.edits.map((edit) => statAt(this.copy.workFolder, edit.path)?.ctimeMs).join();
    const before = stamps();
    const result = await check();
    if (stamps() === before) return result;
    this.#byChecks.clear();
    await this.endTurn();
    return result;
  }

  get #prefix(): RawPath {
    return this.copy.project.prefix;
  }

  /** Makes the copy the workspace as it is now, with the agent's work that has not landed on top. */
  async #start(): Promise<Base> {
    const { changes, copy } = this;
    const { ledger } = changes;
    const { survey, current } = (await this.fill?.()) ?? {};
    const waiting = combine(ledger.waiting);
    await impose(changes.objects, copy.workFolder, waiting);
    for (const edit of copy.state.isMounted ? [] : waiting.edits.filter(({ to }) => to?.mode === SYMLINK)) {
      repointLink(copy.project.root, copy.tree, path.join(copy.workFolder, toText(edit.path)));
    }
    for (const { run, histories, large } of ledger.waiting) {
      const folder = changes.left(run, 'large');
      for (const file of large) if (statAt(folder, file)) linkOrCopy(onDisk(folder, file), copy.workFolder, file);
      for (const history of histories) {
        const repository = repositoryAt(path.join(copy.workFolder, history.repository));
        const bundle = history.bundle && path.join(changes.left(run, 'commits'), history.bundle);
        if (repository) await landHistory(changes.git, repository, history, bundle).catch(declined);
      }
    }

    const seen = ledger.waiting.length === 0 ? current : undefined;
    const [snapshot, ...refs] = await Promise.all([
      copy.snapshots.take(ownFiles(ledger, this.#prefix), survey, seen),
      ...(survey?.repositories ?? []).map(async ({ root }): Promise<Base['refs']> => {
        const folder = path.relative(copy.project.root, root);
        const repository = repositoryAt(path.join(copy.tree, folder));
        const found = repository && (await readRefs(changes.git, repository));
        return found ? [[folder, found]] : [];
      }),
    ]);
    const base = { snapshot, refs: refs.flat(), denials: copy.withheld.rules.lists };
    saveBase(changes.folders.base, base);
    return base;
  }

  #markOpen(): void {
    this.changes.update(() => ({ open: { run: this.run.number, copy: this.copy.folder, lands: this.run.lands } }));
  }

  /** Only the workspace's own files land, and of those none that is denied or makes git or an agent run commands. */
  #landingRule({ edits }: DenyRules): (file: RawPath) => boolean {
    const { root } = this.copy.project;
    const control = controlFiles(this.changes.agent.workspace, repositoryAt(root));
    const isFolder = (file: RawPath) => (statAt(this.copy.tree, file) ?? statAt(root, file))?.isDirectory();
    return (file) =>
      withoutPrefix(this.#prefix, file) !== false &&
      !isControlPath(file) &&
      !(edits.groups.length > 0 && edits.covers(path.join(root, toText(file)), isFolder(file))) &&
      !control.some((each) => isInside(each, path.join(root, toText(file))));
  }

  /** Saves edits that cannot land and reverts them, so that the check sees what the workspace will hold. */
  async #takeBack(refused: Changeset): Promise<void> {
    for (const { path: file } of refused.edits) this.#leave(file);
    await impose(this.copy.snapshots.store, this.copy.tree, invert(refused));
  }

  /** Notes a change that stays behind, and saves it if it is a file. */
  #leave(file: RawPath): void {
    const { copy, changes, run } = this;
    const isKept = statAt(copy.tree, file)?.isFile() === true;
    if (isKept) linkOrCopy(onDisk(copy.tree, file), changes.left(run.number, 'files'), file);
    this.#leftovers.set(file, isKept);
  }

  /** The git folder of a repository that the agent made can run commands, so it stays behind. */
  async #saveNewRepositories(repositories: Repository[], keepIn: string): Promise<void> {
    const { tree, project } = this.copy;
    for (const { root } of repositories) {
      const gitFolder = toRaw(path.relative(tree, `${root}/.git`));
      if (statAt(project.root, gitFolder)) continue;
      const isKept = !(await exceeds(tree, gitFolder, LARGE_BYTES, Infinity));
      const target = path.join(keepIn, toText(gitFolder));
      await removeTree(target);
      if (isKept) cpSync(`${root}/.git`, target, { recursive: true, verbatimSymlinks: true });
      this.#leftovers.set(gitFolder, isKept);
    }
  }

  async #histories({ snapshot, refs }: Base, mayLand: (file: RawPath) => boolean): Promise<History[]> {
    const { changes, copy, run } = this;
    const histories: History[] = [];
    for (const [index, [folder, start]] of refs.entries()) {
      const repository = repositoryAt(path.join(copy.tree, folder));
      // The child may have swapped its git folder for a pointer to someone else's.
      if (!repository || repository.commonDir !== path.join(copy.tree, folder, '.git')) continue;
      const written = await Promise.all(
        REF_FILES.map((name) => writtenSince(repository.gitDir, name, snapshot.takenAt)),
      );
      if (written.flat().length === 0) continue;
      if (written.flat().some(([file]) => file === 'refs/stash'))
        this.#leftovers.set(below(toRaw(folder), '.git/refs/stash'), false);
      const bundle = path.join(changes.left(run.number, 'commits'), `${index + 1}.bundle`);
      const history = await readHistory(changes.git, repository, start, {
        bundle: () => makeFolder(path.dirname(bundle)) ?? bundle,
        mayLand: (file) => mayLand(below(toRaw(folder), file)),
      }).catch(declined);
      if (!history) continue;
      const name = existsSync(bundle) ? path.basename(bundle) : undefined;
      histories.push({ ...history, repository: path.relative(copy.workFolder, repository.root), bundle: name });
    }
    return histories;
  }

  #leftoverNotes(keepIn: string): string[] {
    const parts = [true, false].flatMap((kept) => {
      const names = [...this.#leftovers].flatMap(([file, isKept]) =>
        isKept === kept ? path.relative(`/${toText(this.#prefix)}`, `/${toText(file)}`) : [],
      );
      const listed = `${oneLine(names.slice(0, 8).join(', '), 300)}${names.length > 8 ? ` and ${names.length - 8} more` : ''}`;
      return names.length > 0 ? `${listed} (${kept ? `saved in ${keepIn}` : 'not saved'})` : [];
    });
    return parts.length > 0 ? [`Changes that stay behind: ${parts.join('; ')}`] : [];
  }
}
