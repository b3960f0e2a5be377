import path from 'node:path';
import type { Git } from '../git/git.ts';
import type { Ledger } from '../store/ledger.ts';
import type { Store } from '../store/store.ts';
import { ObjectStore } from './objects.ts';

/** One agent's changes: the ledger that lists them, and the files' contents. Whoever updates it holds the agent. */
export class AgentChanges {
  readonly objects: ObjectStore;

  constructor(
    private readonly store: Store,
    readonly git: Git,
    readonly agent: { id: string; workspace: string },
  ) {
    this.objects = new ObjectStore(git, this.folders.objects);
  }

  get folders() {
    return this.store.layout.agent(this.agent.id);
  }

  /** Holds the snapshots of all agents that work in this workspace itself. */
  get inPlaceSnapshots(): string {
    return this.store.layout.workspace(this.agent.workspace).snapshots;
  }

  get ledger(): Ledger {
    return this.store.ledger(this.agent.id);
  }

  update(change: (ledger: Ledger) => Partial<Ledger>): void {
    const { ledger } = this;
    this.store.saveLedger(this.agent.id, { ...ledger, ...change(ledger) });
  }

  /** Where a run keeps the files that stay behind, are too large to store or lost a conflict, and its commits. */
  left(run: number, part: 'files' | 'large' | 'commits' | 'conflicts' | '' = ''): string {
    return path.join(this.folders.left, String(run), part);
  }
}
