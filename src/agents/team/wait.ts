import { setTimeout as sleep } from 'node:timers/promises';
import { permissionOf } from '../../run/state.ts';
import type { RunRecord } from '../../store/records.ts';
import { type Waiting, waitFor } from '../operations/wait.ts';
import type { Uses } from '../parts.ts';
import { currentTeam, teamOf } from './teams.ts';

const INTERVAL_MS = 100;

/** A run of this process, in one of these teams, that waits for the caller's answer. */
export const askingIn = ({ runner }: Uses<'runner'>, teams: (string | undefined)[]): RunRecord | undefined =>
  [...runner.live.values()].find((run) => teams.includes(run.agent.team) && permissionOf(run.record))?.record;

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
    const isAsked = askingIn(parts, ids) || runs.some((run) => permissionOf(run) && run.owner === parts.claims.self);
    if (isAsked || Date.now() >= deadline || waiting.signal?.aborted) return runs;
    waiting.onChange?.(runs);
  }
}
