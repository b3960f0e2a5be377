import { rmSync } from 'node:fs';
import { CLOCK_SLACK_MS, statOf } from '../common/files.ts';
import { lazy } from '../common/lazy.ts';
import { asFields, declined, fieldsOf, parseRawDiff } from '../git/git.ts';
import type { Content, Edit } from '../store/ledger.ts';
import { type Changeset, gitMode, modeOf } from './edits.ts';
import type { ObjectStore } from './objects.ts';
import { below, parentsOf, type RawPath } from './raw-path.ts';
import type { Stamp, Stamps } from './stamps.ts';
import { type Project, type Survey, type SurveyOptions, survey, type Untracked } from './survey.ts';

/** A folder at one moment: a git tree, and what git does not keep. It is plain JSON. */
export interface Snapshot {
  tree: string;
  takenAt: number;
  /** The modes that git would round. */
  modes: [RawPath, number][];
  folders: RawPath[];
  untracked: [RawPath, Untracked][];
}

const isSameStamp = (a: Stamp, b: Stamp) => a.ino === b.ino && a.ctimeMs === b.ctimeMs && a.mtimeMs === b.mtimeMs;

/** Takes snapshots of one folder. Git reads only the files that have changed since `index` was last written. */
export class Snapshots {
  first?: Snapshot;
  latest?: Snapshot;
  /** What the index holds, if this object has written it. */
  #indexed?: Survey & { tree: string };
  /** The paths in the snapshot that `take` last gave. */
  #taken?: { tree: string; files: Stamps };

  constructor(
    readonly project: Project,
    readonly store: ObjectStore,
    private readonly index: string,
    private readonly root: string,
    private readonly only?: RawPath,
  ) {}

  /**
   * `own` are files that are followed even if git ignores them, because the agent made them. A copy passes the survey
   * of its `original`, whose sorting it keeps, and the files that it has `seen` to be current.
   */
  async take(own: RawPath[] = [], original?: Survey, seen?: Stamps): Promise<Snapshot> {
    const owned = new Set(own.flatMap((file) => [...parentsOf(file), file]));
    const folders = new Set(original?.folders);
    const tracked = { has: (path: RawPath) => owned.has(path) || folders.has(path) || !!original?.files.has(path) };
    const earlier =
      original && new Map([...original.untracked].filter(([path]) => !owned.has(path) || !own.includes(path)));
    const snapshot = await this.#take({ tracked, earlier, seen });
    this.#taken = this.#indexed;
    return snapshot;
  }

  /** What has changed since `base`, and what is untracked now. */
  async since(base: Snapshot): Promise<Changeset & Pick<Survey, 'untracked' | 'repositories'>> {
    const oids = lazy(() => this.store.list({ tree: base.tree }));
    const files = this.#taken?.tree === base.tree ? this.#taken.files : await oids();
    const had = new Set(base.folders);
    const tracked = { has: (path: RawPath) => had.has(path) || files.has(path) };
    const now = await this.#take({ tracked, earlier: new Map(base.untracked) });
    const untracked = new Map(now.untracked);
    const [before, after] = [new Map(base.modes), new Map(now.modes)];
    const content = (mode: string, oid: string, exact?: number): Content | undefined =>
      Number(mode) ? { mode: exact ?? Number.parseInt(mode, 8), oid } : undefined;

    const diff = now.tree === base.tree ? '' : await this.store.run(['diff-tree', '-r', '-z', base.tree, now.tree]);
    const edits = new Map<RawPath, Edit>();
    for (const { path, modes, oids } of parseRawDiff(diff)) {
      const [from, to] = [content(modes[0], oids[0], before.get(path)), content(modes[1], oids[1], after.get(path))];
      edits.set(path, { path, from, to });
    }
    for (const path of [...before.keys(), ...after.keys()]) {
      const [from, to] = [before.get(path), after.get(path)];
      const oid = !edits.has(path) && from !== to && (await oids()).get(path);
      if (!oid) continue;
      const usual = gitMode(from ?? to ?? 0);
      edits.set(path, { path, from: { mode: from ?? usual, oid }, to: { mode: to ?? usual, oid } });
    }

    // What can no longer be followed, such as a file that grew too large, was not deleted.
    const isFollowed = (path: RawPath) => ![...parentsOf(path), path].some((part) => untracked.has(part));
    const has = new Set(now.folders);
    return {
      edits: [...edits.values()].filter((edit) => isFollowed(edit.path)),
      folders: [...new Set([...had, ...has])]
        .filter((folder) => had.has(folder) !== has.has(folder) && isFollowed(folder))
        .map((folder) => [folder, has.has(folder)]),
      untracked,
      repositories: this.#indexed?.repositories ?? [],
    };
  }

  /** Frees the memory that makes the next snapshot quicker. */
  forget(): void {
    this.#indexed = this.#taken = undefined;
  }

  /** Git fails on a file that is replaced while it reads, and on an index that a crash has damaged. */
  #take(options: SurveyOptions) {
    return this.#attempt(options).catch((error) => {
      declined(error);
      rmSync(this.index, { force: true });
      return this.#attempt({ ...options, seen: undefined });
    });
  }

  async #attempt(options: SurveyOptions): Promise<Snapshot> {
    const found = await survey(this.project, this.root, { ...options, only: this.only });
    const last = statOf(this.index) && this.#indexed;
    this.#indexed = undefined;
    const tree = await this.#write(found, last);
    this.#indexed = { ...found, tree };
    const modes: Snapshot['modes'] = [];
    for (const folder of found.files.folders) {
      for (const [name, stamp] of found.files.in(folder))
        if (modeOf(stamp) !== gitMode(modeOf(stamp))) modes.push([below(folder, name), modeOf(stamp)]);
    }
    this.latest = { tree, takenAt: found.startedAt, modes, folders: found.folders, untracked: [...found.untracked] };
    this.first ??= this.latest;
    return this.latest;
  }

  /** Brings the index up to date, and gives its tree. Without `last`, git checks every file against the index. */
  async #write({ files }: Survey, last?: Survey & { tree: string }): Promise<string> {
    const indexedAt = last?.startedAt ?? statOf(this.index)?.mtimeMs ?? Infinity;
    const [stale, changed]: [RawPath[], RawPath[]] = [last ? [] : await this.#goneFrom(files), []];
    for (const folder of new Set([...files.folders, ...(last?.files.folders ?? [])])) {
      const [earlier, now] = [last?.files.in(folder), files.in(folder)];
      for (const name of earlier?.keys() ?? []) if (!now.has(name)) stale.push(below(folder, name));
      for (const [name, stamp] of now) {
        const before = earlier?.get(name);
        const isRecent = stamp.ctimeMs >= indexedAt - CLOCK_SLACK_MS;
        if (before && isSameStamp(before, stamp) && !isRecent) continue;
        changed.push(below(folder, name));
        // Git compares whole seconds, so it would miss a quick edit that kept a file's size and time.
        if (isRecent && (!last || before?.size === stamp.size)) stale.push(below(folder, name));
      }
    }
    if (last && stale.length + changed.length === 0) return last.tree;

    // The caller holds the agent, so a lock can only be that of a git that was killed.
    rmSync(`${this.index}.lock`, { force: true });
    const env = { GIT_INDEX_FILE: this.index, GIT_WORK_TREE: this.root };
    const update = async (flags: string[], paths: RawPath[]) =>
      paths.length > 0 && this.store.run(['update-index', ...flags, '-z', '--stdin'], { env, input: asFields(paths) });
    await update(['--force-remove'], stale);
    await update(['--add', '--remove', '--replace'], changed.sort());
    return (await this.store.run(['write-tree', '--missing-ok'], { env })).trim();
  }

  /** The paths in the index that are not among these files. */
  async #goneFrom(files: Stamps): Promise<RawPath[]> {
    if (!statOf(this.index)) return [];
    const indexed = fieldsOf(await this.store.run(['ls-files', '-z'], { env: { GIT_INDEX_FILE: this.index } }));
    const present = new Set(files.paths());
    return indexed.filter((file) => !present.has(file));
  }
}
