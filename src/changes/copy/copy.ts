import { existsSync, mkdirSync, renameSync, rmdirSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { nanoid } from 'nanoid';
import { attempt, namesIn } from '../../common/files.ts';
import { shortHash } from '../../common/hash.ts';
import { isInside } from '../../common/paths.ts';
import { type Repository, readSmall } from '../../git/repository.ts';
import type { CopyView, Mount, Overlays } from '../../sandbox/sandbox.ts';
import { ifPresent, makeFolder } from '../../store/files.ts';
import type { Trash } from '../../store/trash.ts';
import { ObjectStore } from '../objects.ts';
import { below, isWithin, onDisk, parentsOf, type RawPath, statAt, toRaw, toText } from '../raw-path.ts';
import { Snapshots } from '../snapshots.ts';
import { Stamps } from '../stamps.ts';
import type { Project, Survey } from '../survey.ts';
import { makeFolders } from '../write.ts';
import { adaptClone, clonePath } from './clone.ts';
import { copyGitFolder } from './git-folder.ts';
import { mirror, moveContents, removeAt } from './mirror.ts';
import { isReinstalled, type Overlay } from './overlays.ts';
import { type CopyPlan, checkRoom } from './plan.ts';
import { writePythonHook } from './python.ts';
import { type CopyState, readCopyState, saveCopyState } from './state.ts';
import { Withheld } from './withheld.ts';

export interface Filled {
  survey: Survey;
  current?: Stamps;
}

/** An agent's private copy of a project. */
export class Copy {
  /** Where its files are on disk. */
  readonly tree: string;
  readonly snapshots: Snapshots;
  readonly withheld: Withheld;
  #state: CopyState;
  #plan?: CopyPlan;

  constructor(
    readonly folder: string,
    readonly project: Project,
    isMounted: boolean,
    private readonly trash: Trash,
  ) {
    this.#state = readCopyState(folder) ?? { isMounted, overlays: [], readOnly: [], installed: [] };
    this.tree = isMounted ? this.#path('tree') : clonePath(this.#path('tree'), project.root);
    const store = new ObjectStore(project.git, this.#path('snapshots'));
    this.snapshots = new Snapshots(project, store, path.join(store.folder, 'index'), this.tree);
    this.withheld = new Withheld(this, this.#path('withheld'), trash);
  }

  get state(): Readonly<CopyState> {
    return this.#state;
  }

  /** The project's top folder, as the agent sees it. */
  get root(): string {
    return this.#state.isMounted ? this.project.root : this.tree;
  }

  /** The workspace's part of it, on disk. */
  get workFolder(): string {
    return path.join(this.tree, toText(this.project.prefix));
  }

  /** Variables for commands that run in it. */
  get env(): Record<string, string> {
    if (this.#state.isMounted) return {};
    // Git must not find a repository that happens to hold the clone.
    return { GIT_CEILING_DIRECTORIES: this.folder, ...(this.#plan?.hasPython && { PYTHONPATH: this.#path('python') }) };
  }

  update(change: Partial<CopyState>): void {
    this.#state = { ...this.#state, ...change };
    saveCopyState(this.folder, this.#state);
  }

  /** Makes the mount points, so that a sandbox can start on the copy before its files are there. */
  async prepare(plan: CopyPlan, owner: string): Promise<void> {
    const { root } = this.project;
    this.withheld.moveBack();
    const { filled, installed, ...earlier } = this.#state;
    const isUnchanged = async (entry: RawPath) => !filled || !(await isReinstalled(root, entry, filled.startedAt));
    const kept: RawPath[] = [];
    for (const entry of installed) if (await isUnchanged(entry)) kept.push(entry);

    const overlays: Overlay[] = [];
    for (const [entry, kind] of plan.overlays) {
      const known = earlier.overlays.find((overlay) => overlay.path === entry);
      // A live overlay does not notice that the folder below it has changed.
      const isClean = known && (kind === 'dependencies' || namesIn(this.upperOf(known)).length === 0);
      if (known && (kept.includes(entry) || (isClean && (await isUnchanged(entry))))) overlays.push(known);
      else if (!kept.includes(entry)) overlays.push({ path: entry, kind, layer: nanoid(8) });
    }
    for (const old of earlier.overlays) if (!overlays.includes(old)) this.trash.add(this.#path('layers', old.layer));

    // Files come back with their old times, so earlier results in an outside build folder would look current.
    for (const name of namesIn(this.#path('builds')))
      if (namesIn(this.#path('builds', name)).length > 0) this.trash.add(this.#path('builds', name));

    const wasMounted = this.#mountPoints;
    makeFolder(this.tree);
    checkRoom(plan, this.tree);
    this.#plan = plan;
    this.update({
      overlays,
      readOnly: plan.readOnly,
      installed: kept,
      withheld: [],
      owner,
      isSpent: false,
      isReleased: false,
    });
    for (const entry of [...this.#pinned, ...this.#mountPoints.flatMap(parentsOf)]) {
      if (!statAt(this.tree, entry)?.isDirectory()) removeAt(this.tree, entry, this.trash);
      makeFolders(this.tree, [entry]);
    }
    for (const entry of this.#mountPoints) {
      if (wasMounted.includes(entry) && statAt(this.tree, entry)) continue;
      removeAt(this.tree, entry, this.trash);
      if (statAt(root, entry)?.isDirectory()) mkdirSync(onDisk(this.tree, entry));
      else writeFileSync(onDisk(this.tree, entry), '', { mode: 0 });
    }
    for (const { layer } of overlays)
      for (const part of ['upper', 'work']) makeFolder(this.#path('layers', layer, part));
    makeFolder(this.#path('origins'));
    for (const repository of plan.survey.repositories)
      attempt(() => symlinkSync(repository.commonDir, this.#origin(repository)));
  }

  /** Takes the files of a spent copy of the same project, so that `fill` has only the difference to copy. */
  takeFilesOf(other: Copy): void {
    const { filled } = other.#state;
    other.update({ filled: undefined, isSpent: false });
    moveContents(
      other.tree,
      this.tree,
      [...this.#mountPoints, ...other.#mountPoints, ...this.project.omitted],
      this.#pinned,
    );
    this.trash.add(this.snapshots.store.folder);
    ifPresent(() => renameSync(other.snapshots.store.folder, this.snapshots.store.folder));
    this.update({ filled });
  }

  /** Makes it equal to the project. Gives that project's survey, and the files that needed no copying. */
  async fill(signal: AbortSignal): Promise<Filled> {
    if (!this.#plan) throw new Error('The copy has not been prepared.');
    const { survey, generated, hasPython, crowded } = this.#plan;
    const { repositories } = survey;
    const { git, root, omitted } = this.project;
    const gitFolders = this.#gitFolders;
    const untouched = new Set([...this.#mountPoints, ...this.#state.installed, ...omitted, ...gitFolders]);
    const current = new Stamps();
    const filled = await mirror(root, this.tree, {
      untouched,
      pinned: this.#pinned,
      last: this.#state.filled,
      trash: this.trash,
      signal,
      source: survey,
      crowded,
      current,
    });

    for (const folder of gitFolders) removeAt(this.tree, folder, this.trash);
    await Promise.all(
      repositories.map((each) =>
        copyGitFolder(git, each, path.join(this.tree, path.relative(root, each.root)), this.#origin(each)),
      ),
    );
    await this.withheld.tellGit(repositories);
    const isSha1 = ({ commonDir }: Repository) => !/objectformat\s*=\s*sha256/i.test(readSmall(`${commonDir}/config`));
    this.snapshots.store.borrow(repositories.filter(isSha1).map(({ commonDir }) => path.join(commonDir, 'objects')));
    this.update({ filled, isCostly: crowded.size > 0 });

    if (this.#state.isMounted) return { survey, current };
    if (hasPython) writePythonHook(this.#path('python'), root, this.tree);
    await adaptClone(this.project, this.tree, generated);
    return { survey };
  }

  /** Ends a run, after its changes have been recorded. */
  putAway(): void {
    this.withheld.moveBack();
    // A remote's address may hold a token.
    const configs = this.#gitFolders.map((folder) => below(folder, 'config'));
    for (const entry of [...(this.#plan?.transient ?? []), ...configs])
      if (this.#areFolders(parentsOf(entry))) removeAt(this.tree, entry, this.trash);
    this.update({ isSpent: this.#state.filled && this.#state.installed.length === 0 });
    // An idle child keeps this object alive.
    this.#plan = undefined;
    this.snapshots.forget();
  }

  /** What the sandbox shows the child. A check passes `scratch`, since two live overlays cannot share their top layer. */
  view(scratch?: string): CopyView {
    const { root } = this.project;
    const { isMounted, overlays, readOnly } = this.#state;
    const at = (entry: RawPath) => path.join(root, toText(entry));
    const isThere = (entry: RawPath) => statAt(this.tree, entry) && statAt(root, entry);
    const layered = (overlay: Overlay): Mount => {
      const top = scratch ? path.join(scratch, overlay.layer) : this.#path('layers', overlay.layer);
      const [upper, work] = [path.join(top, 'upper'), path.join(top, 'work')];
      if (scratch) for (const folder of [upper, work]) makeFolder(folder);
      return {
        target: at(overlay.path),
        lower: [at(overlay.path), ...(scratch ? [this.upperOf(overlay)] : [])],
        upper,
        work,
      };
    };
    const mounts = [
      ...overlays.filter((overlay) => isThere(overlay.path)).map(layered),
      ...readOnly.filter(isThere).map((entry) => ({ target: at(entry), source: at(entry) })),
      ...(this.#plan?.survey.repositories ?? []).map((each) => ({
        target: this.#origin(each),
        source: each.commonDir,
      })),
    ];
    return { folder: this.folder, tree: this.tree, original: root, mounts: isMounted ? mounts : undefined };
  }

  /** Where a path, as the agent sees it, is on disk. */
  locate(file: string): string {
    if (!this.#state.isMounted || !isInside(this.project.root, file)) return file;
    const entry = toRaw(path.relative(this.project.root, file));
    if ([...this.#state.readOnly, ...this.project.omitted].some((shared) => isWithin(shared, entry))) return file;
    const overlay = this.#state.overlays.find(({ path: top }) => top !== entry && isWithin(top, entry));
    if (!overlay) return path.join(this.tree, toText(entry));
    const inner = entry.slice(overlay.path.length + 1);
    return statAt(this.upperOf(overlay), inner) ? path.join(this.upperOf(overlay), toText(inner)) : file;
  }

  upperOf({ layer }: Overlay): string {
    return this.#path('layers', layer, 'upper');
  }

  /** Puts a real folder in an overlay's place. Removing the mount point from outside unmounts it in the sandbox. */
  async unmount(overlay: Overlay, overlays: Overlays): Promise<void> {
    const [mountPoint, staged] = [
      path.join(this.tree, toText(overlay.path)),
      this.#path('layers', overlay.layer, 'flat'),
    ];
    if (!this.#areFolders([...parentsOf(overlay.path), overlay.path]) || existsSync(staged)) return;
    await overlays.flatten(
      [path.join(this.project.root, toText(overlay.path)), this.upperOf(overlay)],
      mountPoint,
      staged,
    );
    rmdirSync(mountPoint);
    renameSync(staged, mountPoint);
    this.update({ overlays: this.#state.overlays.filter((each) => each !== overlay) });
    this.trash.add(this.#path('layers', overlay.layer));
  }

  /** A folder for the overlays of one check, deleted when it is disposed of. */
  scratch(): { folder: string } & Disposable {
    const folder = this.#path('layers', `check-${nanoid(8)}`);
    return { folder, [Symbol.dispose]: () => void (existsSync(folder) && this.trash.add(folder)) };
  }

  /** The agent may have put a link in a folder's place, which this process must not write through. */
  #areFolders(entries: RawPath[]): boolean {
    return entries.every((each) => statAt(this.tree, each)?.isDirectory());
  }

  get #mountPoints(): RawPath[] {
    return [...this.#state.overlays.map((overlay) => overlay.path), ...this.#state.readOnly];
  }

  get #gitFolders(): RawPath[] {
    return (this.#plan?.survey.repositories ?? []).map(({ root }) =>
      toRaw(path.relative(this.project.root, `${root}/.git`)),
    );
  }

  /** The child stands in the workspace's folder. */
  get #pinned(): RawPath[] {
    const { prefix } = this.project;
    return prefix ? [...parentsOf(prefix), prefix] : [];
  }

  /** A link to the repository's git folder. The sandbox mounts that there, as the copy covers its usual path. */
  #origin({ commonDir }: Repository): string {
    return this.#path('origins', shortHash(commonDir, 8));
  }

  #path(...names: string[]): string {
    return path.join(this.folder, ...names);
  }
}
