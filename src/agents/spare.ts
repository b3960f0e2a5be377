import type { Copies } from '../changes/copy/copies.ts';
import { logFailure } from '../common/debug.ts';
import type { Children } from '../run/children.ts';
import { planLaunch } from '../run/launch.ts';
import type { Machine } from '../run/site/machine.ts';
import type { Sites } from '../run/site/sites.ts';
import type { Claims, Release } from '../store/claims.ts';
import { newAgentId } from '../store/ids.ts';
import type { AgentRecord } from '../store/records.ts';
import type { Trash } from '../store/trash.ts';

/** What decides how an agent's child is started. */
export type AgentKind = Pick<AgentRecord, 'workspace' | 'profile' | 'provider' | 'model' | 'isolation'>;

/** An unused agent id, with its claim. */
export interface Reservation {
  id: string;
  release: Release;
}

export function reserveAgent(claims: Claims): Reservation {
  const id = newAgentId();
  const release = claims.takeAgent(id);
  return release ? { id, release } : reserveAgent(claims);
}

const keyOf = ({ workspace, profile, provider, model, isolation }: AgentKind) =>
  JSON.stringify([workspace, profile, provider, model, isolation === 'none']);

interface SpareParts {
  machine: Machine;
  claims: Claims;
  trash: Trash;
  sites: Sites;
  copies: Copies;
  children: Children;
}

/**
 * One child started ahead of its task, as the last task's child was. It has no record, no open token and no files in
 * its copy. If its workspace changes meanwhile, its fingerprint no longer fits and the run starts another.
 */
export class Spare {
  #held?: Reservation & { key: string; started: Promise<unknown>; expiry: NodeJS.Timeout };
  #dropping: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(private readonly parts: SpareParts) {}

  /** Starts a spare of this kind, in place of any other. */
  prepare(kind: AgentKind): void {
    if (this.#closed || this.#held?.key === keyOf(kind)) return;
    this.#drop();
    const { machine, claims, sites, children } = this.parts;
    const reservation = reserveAgent(claims);
    const started = sites
      .open({ ...kind, id: reservation.id }, kind.isolation === 'none')
      .then(async (site) => children.checkOut(reservation.id, 1, await planLaunch(machine, site, kind)))
      // A spare only saves time. The next run meets the same fault and reports it.
      .catch(logFailure('starting a spare'));
    const expiry = setTimeout(() => this.#drop(), machine.settings.idleTimeoutMs).unref();
    this.#held = { ...reservation, key: keyOf(kind), started, expiry };
  }

  async take(kind: AgentKind): Promise<Reservation | undefined> {
    const held = this.#held;
    if (held?.key !== keyOf(kind)) return undefined;
    this.#held = undefined;
    clearTimeout(held.expiry);
    await held.started;
    return held;
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#drop();
    await this.#dropping;
  }

  #drop(): void {
    const { machine, trash, copies, children } = this.parts;
    const held = this.#held;
    if (!held) return;
    this.#held = undefined;
    clearTimeout(held.expiry);
    this.#dropping = Promise.all([this.#dropping, held.started])
      .then(async () => {
        await children.stop(held.id);
        copies.remove(held.id);
        trash.add(machine.layout.agent(held.id).folder);
        held.release();
      })
      .catch(logFailure('dropping a spare'));
  }
}
