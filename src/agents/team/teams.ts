import { combine, filesOf } from '../../changes/edits.ts';
import { holdWorkspace, resume } from '../../changes/landing.ts';
import { logFailure } from '../../common/debug.ts';
import { messageOf } from '../../common/errors.ts';
import { runIdOf } from '../../store/ids.ts';
import type { RunKey } from '../../store/records.ts';
import type { Store } from '../../store/store.ts';
import type { TeamRecord } from '../../store/team.ts';
import type { Uses } from '../parts.ts';
import { type MergeParts, TeamMerge } from './merge.ts';

type Parts = Uses<'store' | 'claims' | 'projects' | 'recovery'>;

const INTERRUPTED = 'The server stopped before the merge was finished.';

/** The team that a run belongs to. A later follow-up to one of its agents belongs to none. */
export function teamOf(store: Store, run: RunKey): TeamRecord | undefined {
  const team = store.team(store.agent(run.agentId).team);
  return team?.runs.includes(runIdOf(run)) ? team : undefined;
}

/** Once the merged work has landed, it is the merger's to show and undo, and no longer waits with the members. */
export async function handOver({ store, projects, recovery }: Parts, { included, merger }: TeamRecord): Promise<void> {
  for (const { agentId, number } of included) {
    const held = await recovery.holdIdleAgent(agentId).catch(logFailure(`holding ${agentId}`));
    if (!held) continue;
    using _ = held.release;
    if (store.ledger(agentId).mergedInto) continue;
    projects.changesOf(held.agent).update(({ waiting }) => ({
      mergedInto: merger,
      waiting: waiting.filter((work) => work.run > number),
    }));
  }
}

/** Records how a merge ended, after putting right whatever it left halfway. The caller holds the team. */
async function finish(parts: Parts, team: TeamRecord, ending: Partial<TeamRecord>): Promise<void> {
  const { store, claims, projects, recovery } = parts;
  const { setAside } = team;
  const merger = team.merger && store.findAgent(team.merger);
  const ended = { ...team, ...ending, setAside: undefined };
  try {
    if (setAside) {
      const { agent, release } = await recovery.holdIdleAgent(setAside.agentId);
      using _ = release;
      projects.changesOf(agent).update(() => ({ waiting: setAside.waiting }));
    }
    if (merger && store.ledger(merger.id).pending) {
      using _agent = (await recovery.holdIdleAgent(merger.id)).release;
      using _workspace = await holdWorkspace(claims, merger);
      await resume(projects.changesOf(merger));
    }
    const landed = merger ? store.ledger(merger.id).landed : [];
    if (landed.length === 0) return;
    if (ended.state !== 'completed')
      Object.assign(ended, { state: 'completed', error: undefined, files: filesOf(combine(landed)) });
    await handOver(parts, team);
  } finally {
    store.saveTeam(ended);
  }
}

/** Merges the work of agents that have just started, once they have all finished. `commands` is by agent id. */
export function startTeam(parts: MergeParts & Uses<'merges'>, commands: Map<string, string>, leftOut: string[]): void {
  const { store, claims, merges } = parts;
  const [id = ''] = commands.keys();
  const runs = [...commands.keys()].map((agentId) => runIdOf({ agentId, number: 1 }));
  const team: TeamRecord = { id, state: 'working', runs, included: [], leftOut, files: [], notes: [] };
  const release = claims.takeTeam(id);
  store.saveTeam(team);
  const merge = async () => {
    using merging = new TeamMerge(parts, team);
    return await merging.run(commands);
  };
  const done = merge()
    .catch((error) => ({ state: 'failed' as const, error: messageOf(error) }))
    .then((ending) => finish(parts, store.team(id) ?? team, ending))
    .finally(release)
    .catch(logFailure(`merging team ${id}`))
    .finally(() => merges.delete(done));
  merges.add(done);
}

/** A team, whichever process merges it. One that nobody merges any more is closed first. */
export async function currentTeam(parts: Parts, id: string | undefined): Promise<TeamRecord | undefined> {
  const { store, claims } = parts;
  const release = id && store.team(id)?.state === 'working' && !claims.driverOf(id, 'team') && claims.takeTeam(id);
  if (release) {
    using _ = release;
    const team = store.team(id);
    if (team?.state === 'working') await finish(parts, team, { state: 'failed', error: INTERRUPTED });
  }
  return store.team(id);
}
