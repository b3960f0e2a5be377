import { permissionOf } from '../../run/state.ts';
import { parseId, runIdOf } from '../../store/ids.ts';
import type { RunRecord } from '../../store/records.ts';
import type { Uses } from '../parts.ts';

/** Another process's run sends us no events, so its record is read this often. */
const FOREIGN_INTERVAL_MS = 100;

export interface Waiting {
  seconds: number;
  until?: 'any' | 'all';
  /** Ends the wait, not the runs. */
  signal?: AbortSignal;
  onChange?(runs: RunRecord[]): void;
}

/** The run that an id names. An agent's id names its latest. */
export function findRun({ store, recovery }: Uses<'store' | 'recovery'>, id: string): Promise<RunRecord> {
  const agent = store.agent(id);
  return recovery.currentRun({ agentId: agent.id, number: parseId(id)?.number ?? agent.runs });
}

/** Gives the runs when they have finished, when one needs an answer from the caller, or when the time is up. */
export async function waitFor(
  { claims, runner, recovery }: Uses<'claims' | 'runner' | 'recovery'>,
  initial: RunRecord[],
  { seconds, until, signal, onChange }: Waiting,
): Promise<RunRecord[]> {
  const deadline = Date.now() + seconds * 1000;
  const ids = initial.map(runIdOf);
  const isOurs = (run: RunRecord) => run.owner === claims.self;
  const isDone = (run: RunRecord) => run.state !== 'working';

  let wake = () => {};
  const onEvent = () => wake();
  for (const id of ids) runner.events.on(id, onEvent);
  signal?.addEventListener('abort', onEvent);
  try {
    for (let runs = initial; ; ) {
      const woken = new Promise<void>((resolve) => {
        wake = resolve;
      });
      runs = await Promise.all(runs.map((run) => (isDone(run) ? run : recovery.currentRun(run))));
      const finished = until === 'any' ? runs.some(isDone) : runs.every(isDone);
      const left = deadline - Date.now();
      if (finished || runs.some((run) => permissionOf(run) && isOurs(run)) || left <= 0 || signal?.aborted) return runs;
      onChange?.(runs);

      const allOurs = runs.every((run) => isOurs(run) || isDone(run));
      const timer = setTimeout(onEvent, Math.min(left, allOurs ? 2 ** 30 : FOREIGN_INTERVAL_MS));
      await woken;
      clearTimeout(timer);
    }
  } finally {
    for (const id of ids) runner.events.off(id, onEvent);
    signal?.removeEventListener('abort', onEvent);
  }
}
