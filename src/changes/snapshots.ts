import { rmSync } from 'node:fs';
import { statOf } from '../common/files.ts';
import { asFields, declined, parseRawDiff } from '../git/git.ts';
import type { Content, Edit } from '../store/ledger.ts';
import { type Changeset, gitMode } from './edits.ts';
import type { ObjectStore } from './objects.ts';
import { parentsOf, type RawPath } from './raw-path.ts';
import { type Project, type Survey, type SurveyOptions, survey, type Untracked } from './survey.ts';

/** File times come from a coarser clock than ours. */
export const CLOCK_SLACK_MS = 20;

/** A folder at one moment: a git tree, and what git does not keep. It is plain JSON. */
export interface Snapshot {
  tree: string;
  takenAt: number;
  /** The modes that git would round. */
  modes: [RawPath, number][];
  folders: RawPath[];
  untracked: [RawPath, Untracked][];
}

/** Takes snapshots of one folder. Git reads only the files that have changed since `index` was last written. */
export class Snapshots {
  constructor(
    private readonly project: Project,
    readonly store: ObjectStore,
    private readonly index: string,
    private readonly root: string,
    private readonly only?: RawPath,
  ) {}

  /** `own` are files that are followed even if git ignores them, because the agent made them. */
  take(own: RawPath[] = []): Promise<Snapshot & Pick<Survey, 'repositories'>> {
    return this.#take({ tracked: new Set(own.flatMap((file) => [...parentsOf(file), file])) });
  }

  /** What has changed since `base`, and what is untracked now. */
  async since(base: Snapshot): Promise<Changeset & { untracked: Map<RawPath, Untracked> }> {
    const oids = await this.store.list({ tree: base.tree });
    const tracked = new Set([...oids.keys(), ...base.folders]);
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
      const [from, to, oid] = [before.get(path), after.get(path), oids.get(path)];
      if (edits.has(path) || from === to || !oid) continue;
      const usual = gitMode(from ?? to ?? 0);
      edits.set(path, { path, from: { mode: from ?? usual, oid }, to: { mode: to ?? usual, oid } });
    }

    // What can no longer be followed, such as a file that grew too large, was not deleted.
    const isFollowed = (path: RawPath) => ![...parentsOf(path), path].some((part) => untracked.has(part));
    const [had, has] = [new Set(base.folders), new Set(now.folders)];
    return {
      edits: [...edits.values()].filter((edit) => isFollowed(edit.path)),
      folders: [...new Set([...had, ...has])]
        .filter((folder) => had.has(folder) !== has.has(folder) && isFollowed(folder))
        .map((folder) => [folder, has.has(folder)]),
      untracked,
    };
  }

  /** Git fails on a file that is replaced while it reads, and on an index that a crash has damaged. */
  #take(options: SurveyOptions) {
    return this.#attempt(options).catch((error) => {
      declined(error);
      rmSync(this.index, { force: true });
      return this.#attempt(options);
    });
  }

  async #attempt(options: SurveyOptions) {
    const takenAt = Date.now();
    const indexedAt = statOf(this.index)?.mtimeMs ?? 0;
    // The caller holds the agent, so a lock can only be that of a git that was killed.
    rmSync(`${this.index}.lock`, { force: true });
    const [{ files, folders, untracked, repositories }, indexed] = await Promise.all([
      survey(this.project, this.root, { ...options, only: this.only }),
      this.store.list({ index: this.index }),
    ]);
    const env = { GIT_INDEX_FILE: this.index, GIT_WORK_TREE: this.root };
    const update = async (flags: string[], paths: RawPath[]) =>
      paths.length > 0 && this.store.run(['update-index', ...flags, '-z', '--stdin'], { env, input: asFields(paths) });

    // Git compares whole seconds, so it would miss a quick edit that kept a file's size and time.
    const isStale = (file: RawPath) => (files.get(file)?.changedAt ?? Infinity) > indexedAt - CLOCK_SLACK_MS;
    await update(['--force-remove'], [...indexed.keys()].filter(isStale));
    await update(['--add', '--remove', '--replace'], [...files.keys()].sort());
    return {
      tree: (await this.store.run(['write-tree', '--missing-ok'], { env })).trim(),
      takenAt,
      modes: [...files].flatMap(([file, { mode }]): Snapshot['modes'] =>
        mode === gitMode(mode) ? [] : [[file, mode]],
      ),
      folders,
      untracked: [...untracked],
      repositories,
    };
  }
}
