import { Halt } from '../../run/halt.ts';
import type { RunRecord } from '../../store/records.ts';
import type { Uses } from '../parts.ts';
import { teamOf } from '../team/teams.ts';
import { findRun, waitForEnd } from './wait.ts';

type Parts = Uses<'store' | 'claims' | 'runner' | 'children' | 'recovery'>;

/** Closes an agent and ends its processes, whichever server drives it. Gives its latest run. */
export async function cancel(parts: Parts, id: string): Promise<RunRecord> {
  const agent = parts.store.agent(id);
  const live = parts.runner.live.get(agent.id);
  live?.halt(Halt.cancelled());
  parts.store.close(agent.id);
  await live?.done;
  await parts.children.release(agent.id);
  return waitForEnd(parts, await findRun(parts, agent.id), { seconds: 10 });
}

/** Cancels the agents of those runs that are still working or still to be merged, and any agent that merges them. */
export async function cancelUnfinished(parts: Parts, runs: RunRecord[]): Promise<void> {
  const latest = await Promise.all(runs.map((run) => parts.recovery.currentRun(run)));
  const ids = latest.flatMap((run) => {
    const team = teamOf(parts.store, run);
    if (team?.state === 'working') return team.merger ? [run.agentId, team.merger] : run.agentId;
    return run.state === 'working' ? run.agentId : [];
  });
  await Promise.all([...new Set(ids)].filter((id) => parts.store.findAgent(id)).map((id) => cancel(parts, id)));
}
