import { permissionOf } from '../../run/state.ts';
import { parseId, runIdOf } from '../../store/ids.ts';
import type { RunRecord } from '../../store/records.ts';
import type { Uses } from '../parts.ts';

type Parts = Uses<'claims' | 'runner' | 'recovery'>;

/** Another process's run sends us no events, so its record is read this often. */
const FOREIGN_INTERVAL_MS = 100;

export interface Waiting {
  seconds: number;
  until?: 'any' | 'all';
  /** Ends the wait, not the runs. */
  signal?: AbortSignal;
  onChange?(runs: RunRecord[]): void;
}

const isDone = (run: RunRecord) => run.state !== 'working';

/** The run that an id names. An agent's id names its latest. */
export function findRun({ store, recovery }: Uses<'store' | 'recovery'>, id: string): Promise<RunRecord> {
  const agent = store.agent(id);
  return recovery.currentRun({ agentId: agent.id, number: parseId(id)?.number ?? agent.runs });
}

/** Gives the runs when they have finished, when one needs an answer, or when the time is up. */
export function waitFor(parts: Parts, initial: RunRecord[], waiting: Waiting): Promise<RunRecord[]> {
  const haveFinished = (runs: RunRecord[]) => (waiting.until === 'any' ? runs.some(isDone) : runs.every(isDone));
  return waitUntil(parts, initial, (runs) => haveFinished(runs) || runs.some(permissionOf), waiting);
}

/** Gives the run when it has finished or the time is up, and leaves its requests to others. */
export async function waitForEnd(parts: Parts, run: RunRecord, waiting: Waiting): Promise<RunRecord> {
  return (await waitUntil(parts, [run], (runs) => runs.every(isDone), waiting))[0] ?? run;
}

/** Follows runs, whichever processes drive them, until `isOver` or the time is up. */
export async function waitUntil(
  { claims, runner, recovery }: Parts,
  initial: RunRecord[],
  isOver: (runs: RunRecord[]) => boolean,
  { seconds, signal, onChange }: Waiting,
): Promise<RunRecord[]> {
  const deadline = Date.now() + seconds * 1000;
  const ids = initial.map(runIdOf);
  const isOurs = (run: RunRecord) => run.owner === claims.self;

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
      const left = deadline - Date.now();
      if (isOver(runs) || left <= 0 || signal?.aborted) return runs;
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
