import { lstatSync } from 'node:fs';
import path from 'node:path';
import { debug } from '../../common/debug.ts';
import { Refusal } from '../../common/errors.ts';
import { namesIn } from '../../common/files.ts';
import { shortHash } from '../../common/hash.ts';
import { realPath } from '../../common/paths.ts';
import { declined } from '../../git/git.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Claims } from '../../store/claims.ts';
import { makeFolder } from '../../store/files.ts';
import type { Layout } from '../../store/layout.ts';
import type { Store } from '../../store/store.ts';
import { Trash } from '../../store/trash.ts';
import { exceeds, type Project } from '../survey.ts';
import { Copy, type Filled } from './copy.ts';
import { type CopyPlan, planCopy } from './plan.ts';
import { readCopyState, saveCopyState } from './state.ts';

const PLAN_SHARED_MS = 3000;
const STALE_OBJECT_BYTES = 50 * 2 ** 20;

/** Where clones go. Express, Jest and others treat a file below a dot folder as hidden, so their path has none. */
function clonesFolder(layout: Layout, home: string): string {
  const places = [layout.copies, ...(process.platform === 'darwin' ? [`${home}/Library/Caches/gsa`] : [])];
  return places.find((place) => !place.includes('/.')) ?? realPath(`/var/tmp/gsa-${process.getuid?.()}`);
}

/** The private copies of one session root. Whoever changes an agent's copy holds that agent's claim. */
export class Copies {
  /** For mounted copies and for clones, each with a trash on its own disk. */
  readonly #places: Record<'mounted' | 'cloned', { folder: string; trash: Trash }>;
  /** Starts each copy's name, as session roots may share the place for clones. */
  readonly #prefix: string;
  /** The latest plan for each workspace, which the runs of a fan-out share. */
  readonly #plans = new Map<string, { startedAt: number; plan: Promise<CopyPlan> }>();

  constructor(
    private readonly store: Store,
    home: string,
    private readonly claims: Claims,
    trash: Trash,
  ) {
    const { layout } = store;
    this.#prefix = shortHash(layout.root, 8);
    const clones = clonesFolder(layout, home);
    this.#places = {
      mounted: { folder: layout.copies, trash },
      cloned: { folder: clones, trash: clones === layout.copies ? trash : new Trash(path.join(clones, 'trash')) },
    };
  }

  /** The copy of this name, ready for a sandbox to start on. `fill` brings the files, as of `notBefore` or later. */
  async prepare(name: string, project: Project, sandbox: Sandbox, notBefore: number): Promise<Copy> {
    const mode = sandbox.kind === 'bubblewrap' ? 'mounted' : 'cloned';
    const { folder, trash } = this.#places[mode];
    makeFolder(folder);
    if (lstatSync(folder).uid !== process.getuid?.()) {
      throw new Refusal(`${folder} belongs to another user. Set GSA_SESSION_ROOT to a folder of your own.`);
    }
    const group = this.#prefix + shortHash(`${mode} ${project.root} ${project.prefix}`, 6);
    const copy = new Copy(path.join(folder, `${group}-${name}`), project, mode === 'mounted', trash);
    const canOverlay = async (lower: string) => (await sandbox.overlays?.workOn(lower, folder)) ?? false;
    let latest = this.#plans.get(group);
    if (!latest || latest.startedAt < notBefore) {
      latest = { startedAt: Date.now(), plan: planCopy(project, { mounts: mode === 'mounted', canOverlay }) };
      this.#plans.set(group, latest);
      const expire = () => setTimeout(() => this.#plans.delete(group), PLAN_SHARED_MS).unref();
      latest.plan.then(expire, expire);
    }
    await copy.prepare(await latest.plan, this.claims.self);
    return copy;
  }

  /** A copy that exists already, such as one whose run was cut off. */
  open(folder: string, project: Project): Copy | undefined {
    const state = readCopyState(folder);
    return (
      state && new Copy(folder, project, state.isMounted, this.#places[state.isMounted ? 'mounted' : 'cloned'].trash)
    );
  }

  /** Brings a copy up to date. An empty one starts from the files of a spent copy of the same workspace. */
  async fill(copy: Copy, signal: AbortSignal): Promise<Filled> {
    const group = path.basename(copy.folder).split('-')[0];
    for (const other of copy.state.filled ? [] : this.all().filter((each) => each.group === group)) {
      const release = readCopyState(other.folder)?.isSpent && this.claims.takeAgent(other.agentId);
      if (!release) continue;
      using _ = release;
      try {
        const spent = this.open(other.folder, copy.project);
        if (!spent?.state.isSpent) continue;
        copy.takeFilesOf(spent);
        if (spent.state.isReleased) other.remove();
        break;
      } catch (error) {
        debug('taking over a spent copy', error);
      }
    }
    // Snapshots of earlier runs pile up in a copy that is passed on.
    const { store } = copy.snapshots;
    if (await exceeds(store.folder, 'objects', STALE_OBJECT_BYTES, Infinity))
      await store.run(['prune']).catch(declined);
    return copy.fill(signal);
  }

  /** Every copy on disk. */
  all(): { group: string; agentId: string; folder: string; remove(): void }[] {
    const { mounted, cloned } = this.#places;
    return (mounted.folder === cloned.folder ? [mounted] : [mounted, cloned]).flatMap(({ folder: place, trash }) =>
      namesIn(place).flatMap((name) => {
        const [group, agentId] = name.split('-');
        const folder = path.join(place, name);
        return group?.startsWith(this.#prefix) && agentId
          ? { group, agentId, folder, remove: () => trash.add(folder) }
          : [];
      }),
    );
  }

  /** Deletes an agent's copies. */
  remove(agentId: string): void {
    for (const copy of this.all()) if (copy.agentId === agentId) copy.remove();
  }

  /** Has the agent's next run start from the workspace's packages again. */
  forgetInstalls(agentId: string): void {
    for (const copy of this.all())
      if (copy.agentId === agentId && readCopyState(copy.folder)?.installed.length) copy.remove();
  }

  /**
   * Gives up an agent's copies, unless it is at work or they hold what is not recorded yet. One with the packages that
   * its waiting work needs stays too, and so does one that was costly to make, for the next agent.
   */
  releaseIfIdle(agentId: string, { keepCostly = true } = {}): void {
    try {
      using release = this.claims.takeAgent(agentId);
      const { open, waiting } = this.store.ledger(agentId);
      if (!release || open) return;
      for (const { folder, remove } of this.all().filter((copy) => copy.agentId === agentId)) {
        const state = readCopyState(folder);
        const isWanted = state?.isSpent ? keepCostly && state.isCostly : waiting.length > 0 && state?.installed.length;
        if (!state || !isWanted) remove();
        else if (!state.isReleased) saveCopyState(folder, { ...state, isReleased: true });
      }
    } catch (error) {
      debug(`releasing the copy of ${agentId}`, error);
    }
  }

  /** Gives up the copies that a dead process was keeping. */
  releaseAbandoned(): void {
    for (const { agentId, folder } of this.all()) {
      const { owner = '', isReleased } = readCopyState(folder) ?? {};
      if (!isReleased && (!owner || this.claims.isRunning(owner) === false)) this.releaseIfIdle(agentId);
    }
  }

  async emptyTrash(): Promise<void> {
    for (const { trash } of Object.values(this.#places)) await trash.empty();
  }
}
