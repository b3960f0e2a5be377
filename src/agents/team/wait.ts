import { setTimeout as sleep } from 'node:timers/promises';
import { attempt } from '../../common/files.ts';
import { permissionOf } from '../../run/state.ts';
import { parseId } from '../../store/ids.ts';
import type { RunRecord } from '../../store/records.ts';
import type { TeamRecord } from '../../store/team.ts';
import { type Waiting, waitFor } from '../operations/wait.ts';
import type { Uses } from '../parts.ts';
import { currentTeam, teamOf } from './teams.ts';

const INTERVAL_MS = 100;

/** A run of one of the team's agents that waits for an answer, whichever process drives it. */
export function askingIn(
  { store, claims, runner }: Uses<'store' | 'claims' | 'runner'>,
  team: TeamRecord | undefined,
): RunRecord | undefined {
  if (team?.state !== 'working') return undefined;
  const members = new Set(team.runs.map((id) => parseId(id)?.agentId));
  const stored = (agentId: string) => attempt(() => store.run({ agentId, number: store.agent(agentId).runs }));
  for (const claim of claims.all().filter(({ kind, agentId }) => kind === 'agent' && members.has(agentId))) {
    const run = claim.owner === claims.self ? runner.live.get(claim.agentId)?.record : stored(claim.agentId);
    if (run && permissionOf(run) && claims.isLive(claim)) return run;
  }
  return undefined;
}

/** The same for each team that one of these runs belongs to. */
export function askingInTeams(parts: Uses<'store' | 'claims' | 'runner'>, runs: RunRecord[]): RunRecord[] {
  return runs.flatMap((run) => askingIn(parts, teamOf(parts.store, run)) ?? []);
}

/** Waits for runs and, unless any one of them will do, for the merges that they are part of. */
export async function waitForMerged(
  parts: Uses<'store' | 'claims' | 'projects' | 'runner' | 'recovery'>,
  initial: RunRecord[],
  waiting: Waiting,
): Promise<RunRecord[]> {
  const ids = [...new Set(initial.flatMap((run) => teamOf(parts.store, run)?.id ?? []))];
  const deadline = Date.now() + waiting.seconds * 1000;
  for (let runs = initial; ; await sleep(INTERVAL_MS)) {
    const teams = await Promise.all(ids.map((id) => currentTeam(parts, id)));
    if (waiting.until === 'any' || teams.every((team) => team?.state !== 'working'))
      return waitFor(parts, runs, { ...waiting, seconds: (deadline - Date.now()) / 1000 });
    runs = await waitFor(parts, runs, { seconds: 0 });
    const isAsked = runs.some(permissionOf) || teams.some((team) => askingIn(parts, team));
    if (isAsked || Date.now() >= deadline || waiting.signal?.aborted) return runs;
    waiting.onChange?.(runs);
  }
}
