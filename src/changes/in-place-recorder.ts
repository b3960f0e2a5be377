import { cpSync, rmSync } from 'node:fs';
import path from 'node:path';
import PQueue from 'p-queue';
import { Refusal } from '../common/errors.ts';
import { CLOCK_SLACK_MS } from '../common/files.ts';
import { oneLine } from '../common/text.ts';
import { DenyRules } from '../denials/rules.ts';
import { watchControlFiles } from '../sandbox/control-files.ts';
import { type Claims, keepTrying, type Release } from '../store/claims.ts';
import type { Edit } from '../store/ledger.ts';
import type { AgentChanges } from './agent-changes.ts';
import { linkOrCopy } from './copy/leftovers.ts';
import { type Changeset, combine, contentsOf, filesOf, invert, select } from './edits.ts';
import { ObjectStore } from './objects.ts';
import { onDisk, type RawPath, statAt, toText } from './raw-path.ts';
import {
  loadBase,
  NOTHING_RECORDED,
  ownFiles,
  type Recorded,
  type Recorder,
  saveBase,
  withoutPrefix,
} from './recorder.ts';
import { type Snapshot, Snapshots } from './snapshots.ts';
import type { Project } from './survey.ts';
import { impose } from './write.ts';

const MERGE_WAIT_MS = 60_000;

/** The time in which the agent's commands run. */
interface Window {
  base: Snapshot;
  newControlFiles(): string[];
  release: Release;
}

/**
 * Records a run in the workspace itself. It takes a snapshot before and after each call that can write, so what the
 * user does between calls stays theirs.
 */
export class InPlaceRecorder implements Recorder {
  recorded = NOTHING_RECORDED;
  readonly snapshots: Snapshots;
  readonly #steps = new PQueue({ concurrency: 1 });
  readonly #running = new Set<string>();
  #window?: Window;

  constructor(
    private readonly changes: AgentChanges,
    private readonly project: Project,
    private readonly claims: Claims,
    private readonly run: number,
    private readonly rules = new DenyRules(),
  ) {
    const storeFolder = changes.inPlaceSnapshots;
    const [store, index] = [
      new ObjectStore(project.git, storeFolder),
      path.join(storeFolder, `index-${changes.agent.id}`),
    ];
    this.snapshots = new Snapshots(project, store, index, project.root, project.prefix);
  }

  /** The first snapshot reads every file, so it is taken ahead. */
  async beginTurn(): Promise<void> {
    await this.#steps.add(() => this.#snapshot());
  }

  async beforeCall(id: string): Promise<void> {
    this.#running.add(id);
    await this.#steps.add(async () => {
      if (this.#window) return;
      this.#window = await this.#open();
      saveBase(this.changes.folders.base, this.#window.base);
      this.changes.update(() => ({ open: { run: this.run, lands: false } }));
    });
  }

  async afterCall(id?: string): Promise<void> {
    if (id) this.#running.delete(id);
    else this.#running.clear();
    await this.#steps.add(async () => {
      const window = this.#running.size === 0 && this.#window;
      if (!window) return;
      this.#window = undefined;
      await this.#close(window, () => true);
    });
  }

  endTurn(): Promise<void> {
    return this.afterCall();
  }

  async duringCheck<Result>(check: () => Promise<Result>): Promise<Result> {
    const own = new Set(this.recorded.changes.edits.map((edit) => edit.path));
    const window = await this.#open();
    try {
      return await check();
    } finally {
      await this.#close(window, ({ edits }) => edits.some((edit) => own.has(edit.path)));
    }
  }

  /** Records the call that was running when the run was cut off. A file written after `aliveUntil` is not its work. */
  async recover(aliveUntil: number): Promise<void> {
    const base = loadBase<Snapshot>(this.changes.folders.base);
    const found = base ? await this.#since(base) : NOTHING_RECORDED.changes;
    const { workspace } = this.changes.agent;
    await this.#record(select(found, (file) => (statAt(workspace, file)?.ctimeMs ?? 0) <= aliveUntil && file));
  }

  #snapshot(): Promise<Snapshot> {
    return this.snapshots.take(ownFiles(this.changes.ledger, this.project.prefix));
  }

  async #since(base: Snapshot): Promise<Changeset & Pick<Recorded, 'large'>> {
    const { root, prefix } = this.project;
    const found = await this.snapshots.since(base);
    // Undo cannot bring back a file that was never stored, so it must not delete one that has only been moved.
    const isAnyGone = base.untracked.some(([file]) => !statAt(root, file));
    const deleted = new Set(found.edits.map(({ from, to }) => !to && from?.oid));
    const isOlder = (file: RawPath) => (statAt(root, file)?.birthtimeMs || Infinity) < base.takenAt - CLOCK_SLACK_MS;
    const isMoved = ({ path: file, from, to }: Edit) => isAnyGone && !from && !deleted.has(to?.oid) && isOlder(file);
    const edits = found.edits.filter((edit) => !isMoved(edit));
    if (edits.length < found.edits.length) this.#note('Ignored files were moved. Undo leaves them where they now are.');
    const known = new Map(base.untracked);
    const inWorkspace = (file: RawPath) => withoutPrefix(prefix, file);
    const large = [...found.untracked].flatMap(
      ([file, kind]) => (kind === 'large' && !known.has(file) && inWorkspace(file)) || [],
    );
    return { ...select({ ...found, edits }, inWorkspace), large };
  }

  async #open(): Promise<Window> {
    const { id, workspace } = this.changes.agent;
    const release = await keepTrying(() => this.claims.takeWriter(id, workspace), MERGE_WAIT_MS);
    if (!release) throw new Refusal('An apply or undo has been changing this workspace for a minute.');
    if (this.claims.writerIn(workspace, id)) {
      this.#note("Another agent was writing in this workspace, so changed_files may include that agent's edits.");
    }
    try {
      return { release, newControlFiles: watchControlFiles(workspace), base: await this.#snapshot() };
    } catch (error) {
      release();
      throw error;
    }
  }

  async #close({ base, newControlFiles, release }: Window, counts: (found: Changeset) => boolean): Promise<void> {
    using _ = release;
    for (const file of newControlFiles()) this.#quarantine(file);
    const found = await this.#since(base);
    const allowed = await this.#withoutDenied(found);
    if (counts(allowed)) await this.#record(allowed, found.large);
  }

  /** Takes back the edits that a deny rule forbids. They are saved first, since one may be the user's own. */
  async #withoutDenied(found: Changeset): Promise<Changeset> {
    const { workspace } = this.changes.agent;
    const isDenied = (file: RawPath) =>
      this.rules.edits.covers(path.join(workspace, toText(file)), statAt(workspace, file)?.isDirectory());
    const allowed = select(found, (file) => !isDenied(file) && file);
    const refused = select(found, (file) => isDenied(file) && file);
    const keepIn = this.changes.left(this.run, 'files');
    for (const { path: file } of refused.edits)
      if (statAt(workspace, file)?.isFile()) linkOrCopy(onDisk(workspace, file), keepIn, file);
    await impose(this.snapshots.store, workspace, invert(refused));
    const names = oneLine(filesOf(refused).join(', '), 300);
    if (names) this.#note(`Changes that a deny rule forbids were taken back: ${names} (saved in ${keepIn})`);
    return allowed;
  }

  async #record(found: Changeset, large: RawPath[] = []): Promise<void> {
    const { changes, run } = this;
    await changes.objects.copyFrom(this.snapshots.store, contentsOf([found]));
    const { landed } = changes.ledger;
    const all = combine([...landed.filter((step) => step.run === run), found]);
    const steps = all.edits.length + all.folders.length > 0 ? [{ run, ...all }] : [];
    changes.update(() => ({ open: undefined, landed: [...landed.filter((step) => step.run !== run), ...steps] }));
    this.recorded = { ...this.recorded, changes: all, large: [...this.recorded.large, ...large] };
    for (const file of large) this.#note(`${toText(file)} is too large to store, so undo will leave it.`);
  }

  /** The sandbox can only protect control files that exist. A new one is moved aside before anything acts on it. */
  #quarantine(file: string): void {
    const name = path.relative(this.changes.agent.workspace, file);
    const target = path.join(this.changes.left(this.run, 'files'), name.replaceAll('..', '_'));
    cpSync(file, target, { recursive: true, verbatimSymlinks: true });
    rmSync(file, { recursive: true, force: true });
    this.#note(`The control file ${name} appeared during a command. If it is yours, move it back from ${target}`);
  }

  #note(text: string): void {
    this.recorded = { ...this.recorded, notes: [...new Set([...this.recorded.notes, text])] };
  }
}
