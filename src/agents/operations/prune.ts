import { existsSync, statSync, writeFileSync } from 'node:fs';
import { logFailure } from '../../common/debug.ts';
import { attempt, namesIn } from '../../common/files.ts';
import { writing } from '../../store/files.ts';
import { parseId } from '../../store/ids.ts';
import { LIMITS } from '../limits.ts';
import type { Uses } from '../parts.ts';

type Parts = Uses<'store' | 'claims' | 'trash' | 'copies' | 'children' | 'recovery'>;

const DAY_MS = 86_400_000;

/** A ledger that cannot be read may list work, and so may a worktree of format 1 that could not be migrated. */
function holdsWork({ store }: Uses<'store'>, id: string): boolean {
  const ledger = attempt(() => store.ledger(id));
  if (!ledger || existsSync(store.layout.agent(id).formerWorktree)) return true;
  return ledger.waiting.length > 0 || ledger.open !== undefined || ledger.pending !== undefined;
}

/** Frees the snapshots that no agent needs. A record that cannot be read stops it, by throwing. */
function freeSnapshots({ store, claims, trash }: Uses<'store' | 'claims' | 'trash'>): void {
  const { layout } = store;
  const needed = store.recentAgents().flatMap(({ id }) => {
    const agent = store.findAgent(id);
    if (!agent) return [];
    const { snapshots, formerSnapshots } = layout.workspace(agent.workspace);
    const isWriting = agent.isolation === 'none' && (claims.driverOf(id) || store.ledger(id).open);
    return [isWriting && snapshots, agent.format === 1 && formerSnapshots];
  });
  for (const name of namesIn(layout.workspaces)) {
    const { snapshots, formerSnapshots, baselines } = layout.workspaceFolder(name);
    for (const folder of [snapshots, formerSnapshots, baselines]) if (!needed.includes(folder)) trash.add(folder);
  }
}

/**
 * Removes the agents that have not been used for `days`, and all else that nothing needs. Agents that are busy,
 * unreadable or hold unapplied work stay. None of this takes room on the disk.
 */
export async function prune(parts: Parts, days: number = LIMITS.keepDays) {
  const { store, claims, trash, copies, children, recovery } = parts;
  const { layout } = store;
  const removed: string[] = [];
  const unapplied: string[] = [];
  await recovery.sweep();

  for (const { id, usedAt } of store.recentAgents()) {
    if (usedAt > Date.now() - days * DAY_MS) continue;
    const held = await recovery.holdIdleAgent(id, { evenIfUnrecorded: true }).catch(logFailure(`pruning ${id}`));
    if (!held) continue;
    using _ = held.release;
    if (holdsWork(parts, id)) {
      unapplied.push(id);
      continue;
    }
    await children.stop(id);
    trash.add(layout.agent(id).folder);
    removed.push(id);
  }
  for (const id of namesIn(layout.agents).filter((name) => parseId(name))) {
    const isLeftover = () => !existsSync(layout.agent(id).record) && !holdsWork(parts, id);
    if (isLeftover() && !claims.driverOf(id) && isLeftover()) trash.add(layout.agent(id).folder);
  }
  for (const { agentId } of copies.all()) copies.releaseIfIdle(agentId, { keepCostly: false });
  attempt(() => freeSnapshots(parts));
  await copies.emptyTrash();
  return { removed, unapplied };
}

/** What a server does when it starts: clean up after dead processes, and prune once a day. Never rejects. */
export function tidyUp(parts: Parts): Promise<unknown> {
  const { lastPrune, agents } = parts.store.layout;
  const tidy = async () => {
    const isDue =
      existsSync(agents) && (statSync(lastPrune, { throwIfNoEntry: false })?.mtimeMs ?? 0) < Date.now() - DAY_MS;
    if (!isDue) return parts.recovery.sweep().then(() => parts.copies.emptyTrash());
    writing(lastPrune, () => writeFileSync(lastPrune, ''));
    return prune(parts);
  };
  // None of this is needed for a run, and a run reports a session root that cannot be used.
  return tidy().catch(logFailure('tidying up'));
}
