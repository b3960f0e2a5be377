import { logFailure } from '../common/debug.ts';
import { statOf } from '../common/files.ts';
import { providerStanding } from '../relay/standing.ts';
import { permissionOf } from '../run/state.ts';
import type { AgentRecord, RunRecord } from '../store/records.ts';
import type { Uses } from './parts.ts';

/** How many of the agents that are not at work are read. */
const MOST_FINISHED = 200;
/** Two changes this close may leave a folder with one time, so a younger time proves nothing. */
const COARSE_MS = 2000;
/** Looking a process up can cost a `ps`. */
const LIVENESS_MS = 2000;

/** An agent with its latest run. */
export interface Entry {
  agent: AgentRecord;
  run: RunRecord;
}

export type Snapshot = Awaited<ReturnType<Overview['read']>>;

/** A value that holds for as long as a folder is unchanged. */
class UntilChanged<Value> {
  #known?: { changedAt?: number; value: Value };

  constructor(
    private readonly folder: string,
    private readonly load: () => Value,
  ) {}

  get(anew = false): Value {
    const changedAt = statOf(this.folder)?.mtimeMs ?? 0;
    if (anew || this.#known?.changedAt !== changedAt) {
      const isSettled = Math.abs(Date.now() - changedAt) > COARSE_MS;
      this.#known = { changedAt: isSettled ? changedAt : undefined, value: this.load() };
    }
    return this.#known.value;
  }
}

/** Those that ask come first, then those at work, those in the queue, and the rest. */
function rank({ run }: Entry): number {
  if (run.state !== 'working') return 3;
  return permissionOf(run) ? 0 : run.phase === 'queued' ? 2 : 1;
}

const inOrder = (a: Entry, b: Entry) =>
  rank(a) - rank(b) || (rank(a) === 3 ? b.run.activeAt - a.run.activeAt : a.run.createdAt - b.run.createdAt);

/** The agents of every process, for a caller who asks again and again. It reads only what has changed. */
export class Overview {
  /** An agent changes only under a claim, so those without one are listed again when a claim comes or goes. */
  readonly #recent: UntilChanged<string[]>;
  #listed?: string[];
  #entries = new Map<string, { source: UntilChanged<Promise<Entry | undefined>>; entry?: Entry }>();
  #livenessAt = 0;

  constructor(private readonly parts: Uses<'store' | 'claims' | 'machine' | 'recovery'>) {
    const { store } = parts;
    this.#recent = new UntilChanged(store.layout.claims, () => store.recentAgents().map(({ id }) => id));
  }

  async read() {
    const { store, claims, machine } = this.parts;
    const claimed = new Set(claims.all().map(({ agentId }) => agentId));
    const recent = this.#recent.get();
    const isRelisted = recent !== this.#listed;
    this.#listed = recent;
    const others = recent.filter((id) => !claimed.has(id));
    const abandoned = this.#abandoned();
    const known = this.#entries;
    this.#entries = new Map();
    for (const id of [...claimed, ...others.slice(0, MOST_FINISHED)]) {
      const slot = known.get(id) ?? { source: new UntilChanged(store.layout.runs(id), () => this.#load(id)) };
      const isWorking = slot.entry?.run.state === 'working';
      if (isRelisted || isWorking || claimed.has(id) || !known.has(id))
        slot.entry = await slot.source.get(isWorking && abandoned.has(id));
      this.#entries.set(id, slot);
    }
    const { plan } = await machine.relay();
    void plan.refresh();
    return {
      entries: [...this.#entries.values()].flatMap(({ entry }) => entry ?? []).sort(inOrder),
      /** How many agents are left out. */
      older: Math.max(0, others.length - MOST_FINISHED),
      plan: plan.read(),
      ...providerStanding(store.layout.providers, claims),
    };
  }

  /** The agents at work whose driver has died, which changes no file. */
  #abandoned(): Set<string> {
    const { claims } = this.parts;
    if (Math.abs(Date.now() - this.#livenessAt) < LIVENESS_MS) return new Set();
    this.#livenessAt = Date.now();
    const all = claims.all();
    const oneEach = new Map(all.map((claim) => [claim.owner, claim]));
    const dead = [...oneEach.values()].filter((claim) => !claims.isLive(claim)).map(({ owner }) => owner);
    return new Set(all.filter(({ owner }) => dead.includes(owner)).map(({ agentId }) => agentId));
  }

  /** A spare has no record yet. One that cannot be read costs only its agent, and `list` names it. */
  #load(id: string): Promise<Entry | undefined> {
    const { store, recovery } = this.parts;
    const load = async () => {
      const agent = store.agent(id);
      const stored = store.run({ agentId: id, number: agent.runs });
      return { agent, run: stored.state === 'working' ? await recovery.currentRun(stored) : stored };
    };
    return load().catch(logFailure(`reading agent ${id}`));
  }
}
