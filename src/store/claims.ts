import { readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { debug } from '../common/debug.ts';
import { namesIn } from '../common/files.ts';
import { isInside } from '../common/paths.ts';
import { ifPresent, writing } from './files.ts';
import { isRunning, ownIdentity } from './owner.ts';

export const HEARTBEAT_MS = 2000;
/** An owner whose pid cannot be looked up counts as dead after this long without a heartbeat. */
const SILENCE_MS = 60_000;

export interface Claim {
  /** `agent` and `team` drive one. `writer` runs a command in place. `merge` lands or undoes. `check` verifies. */
  kind: string;
  agentId: string;
  owner: string;
  file: string;
}

/** Gives a claim up, when it is called or disposed of. */
export type Release = (() => void) & Disposable;

/**
 * Who is doing what, across the processes that share a session root. A process writes its claim and then looks for a
 * rival's, so two can both step back but never both go ahead. A dead owner's claim blocks nobody, so no lock is ever
 * broken.
 */
export class Claims {
  readonly self = ownIdentity();
  readonly #held = new Set<string>();

  constructor(private readonly folder: string) {
    setInterval(() => this.#beat(), HEARTBEAT_MS).unref();
  }

  all(): Claim[] {
    return namesIn(this.folder).flatMap((name) => {
      const [kind, agentId, owner] = name.split('.');
      return kind && agentId && owner ? [{ kind, agentId, owner, file: this.folder + path.sep + name }] : [];
    });
  }

  lastSeen(claim: Claim): number {
    return statSync(claim.file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  }

  /** `undefined` for an owner in another container or machine. */
  isRunning(owner: string): boolean | undefined {
    return isRunning(owner, this.self);
  }

  isLive(claim: Claim): boolean {
    return this.isRunning(claim.owner) ?? Date.now() - this.lastSeen(claim) < SILENCE_MS;
  }

  /** The live process that drives an agent, or a team. */
  driverOf(agentId: string, kind: 'agent' | 'team' = 'agent'): string | undefined {
    return this.all().find((claim) => claim.kind === kind && claim.agentId === agentId && this.isLive(claim))?.owner;
  }

  /** Another agent with a command running in place in this workspace. */
  writerIn(workspace: string, except: string): string | undefined {
    const isWriter = (claim: Claim) => claim.kind === 'writer' && claim.agentId !== except;
    return this.all().find((claim) => isWriter(claim) && overlaps(claim, workspace) && this.isLive(claim))?.agentId;
  }

  takeAgent(agentId: string): Release | undefined {
    return this.#take('agent', agentId, '', (other) => other.kind === 'agent' && other.agentId === agentId);
  }

  takeTeam(id: string): Release | undefined {
    return this.#take('team', id, '', (other) => other.kind === 'team' && other.agentId === id);
  }

  /** Fails during a merge in this workspace, in a folder above it or in one below. */
  takeWriter(agentId: string, workspace: string): Release | undefined {
    return this.#take('writer', agentId, workspace, (other) => other.kind === 'merge' && overlaps(other, workspace));
  }

  /** Fails during another merge there, and while a command runs in place. */
  takeMerge(agentId: string, workspace: string): Release | undefined {
    return this.#take(
      'merge',
      agentId,
      workspace,
      (other) => /merge|writer/.test(other.kind) && overlaps(other, workspace),
    );
  }

  /** Fails during another verification of this workspace. */
  takeCheck(agentId: string, workspace: string): Release | undefined {
    return this.#take('check', agentId, workspace, (other) => other.kind === 'check' && overlaps(other, workspace));
  }

  #take(kind: string, agentId: string, subject: string, isRival: (other: Claim) => boolean): Release | undefined {
    const file = path.join(this.folder, `${kind}.${agentId}.${this.self}`);
    if (this.#held.has(file)) return undefined;
    writing(file, () => writeFileSync(file, subject));
    this.#held.add(file);
    const release = () => {
      this.#held.delete(file);
      rmSync(file, { force: true });
    };
    const hasRival = this.all().some((other) => other.file !== file && isRival(other) && this.isLive(other));
    if (!hasRival) return Object.assign(release, { [Symbol.dispose]: release });
    release();
    return undefined;
  }

  #beat(): void {
    const now = new Date();
    try {
      for (const file of this.#held) utimesSync(file, now, now);
    } catch (error) {
      // The session root is gone or read-only. The next write of a record reports that.
      debug('heartbeat', error);
    }
  }
}

function overlaps(claim: Claim, workspace: string): boolean {
  const theirs = ifPresent(() => readFileSync(claim.file, 'utf8'));
  // An empty claim is still being written, and its owner has yet to look for ours.
  return Boolean(theirs && (isInside(theirs, workspace) || isInside(workspace, theirs)));
}

/** Tries for a claim again and again, at uneven times so that two rivals fall out of step. */
export async function keepTrying(take: () => Release | undefined, forMs: number): Promise<Release | undefined> {
  const deadline = Date.now() + forMs;
  for (;;) {
    const release = take();
    if (release || Date.now() >= deadline) return release;
    await sleep(5 + Math.random() * 20);
  }
}
