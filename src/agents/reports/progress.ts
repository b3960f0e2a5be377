import { WAITING } from '../../relay/types.ts';
import { totalTokens } from '../../relay/usage.ts';
import type { RunRecord } from '../../store/records.ts';
import { phaseOf } from './run-report.ts';

/** One line on how the runs are getting on. */
export function progressLine(runs: RunRecord[]): string {
  const sum = (count: (run: RunRecord) => number) => runs.reduce((total, run) => total + count(run), 0);
  const [only] = runs.length === 1 ? runs : [];
  const speed = Math.round(sum((run) => (run.state === 'working' && run.tokensPerSecond) || 0));
  const waiting = sum((run) => Number(run.state === 'working' && Boolean(run.activity?.startsWith(WAITING))));
  return [
    only
      ? (phaseOf(only) ?? only.state)
      : `${sum((run) => Number(run.state !== 'working'))} of ${runs.length} finished`,
    `step ${sum((run) => run.usage.steps)}`,
    `${sum((run) => totalTokens(run.usage))} tokens`,
    speed > 0 && `${speed} tokens/s`,
    only ? only.state === 'working' && only.activity : waiting > 0 && `${waiting} waiting for the provider`,
  ]
    .filter(Boolean)
    .join(', ');
}
