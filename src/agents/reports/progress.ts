import { WAITING } from '../../relay/types.ts';
import { totalTokens } from '../../relay/usage.ts';
import type { RunRecord } from '../../store/records.ts';
import type { Store } from '../../store/store.ts';
import type { Uses } from '../parts.ts';
import { teamOf } from '../team/teams.ts';
import { phaseOf } from './run-report.ts';

/** What runs that have all finished still wait for. */
function teamStage(store: Store, runs: RunRecord[]): string | undefined {
  if (runs.some((run) => run.state === 'working')) return undefined;
  const team = runs.map((run) => teamOf(store, run)).find((each) => each?.state === 'working');
  return team && (team.included.length > 0 ? 'merging' : "waiting for the team's other tasks");
}

/** One line on how the runs are getting on. */
export function progressLine({ store }: Uses<'store'>, runs: RunRecord[]): string {
  const sum = (count: (run: RunRecord) => number) => runs.reduce((total, run) => total + count(run), 0);
  const [only] = runs.length === 1 ? runs : [];
  const speed = Math.round(sum((run) => (run.state === 'working' && run.tokensPerSecond) || 0));
  const waiting = sum((run) => Number(run.state === 'working' && Boolean(run.activity?.startsWith(WAITING))));
  return [
    teamStage(store, runs) ??
      (only
        ? (phaseOf(only) ?? only.state)
        : `${sum((run) => Number(run.state !== 'working'))} of ${runs.length} finished`),
    `step ${sum((run) => run.usage.steps)}`,
    `${sum((run) => totalTokens(run.usage))} tokens`,
    speed > 0 && `${speed} tokens/s`,
    only ? only.state === 'working' && only.activity : waiting > 0 && `${waiting} waiting for the provider`,
  ]
    .filter(Boolean)
    .join(', ');
}
