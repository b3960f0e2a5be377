import { runIdOf } from '../../store/ids.ts';
import type { RunRecord } from '../../store/records.ts';
import type { Store } from '../../store/store.ts';
import { LIMITS } from '../limits.ts';
import type { Uses } from '../parts.ts';
import { eventReport } from '../reports/events.ts';
import { findRun } from './wait.ts';

const USUAL_PAGE = 50;
/** Within the 25,000 tokens that Claude Code lets a reply have. */
const RAW_PAGE = 80_000;

export interface Page {
  run_id: string;
  limit?: number;
  /** Counted from the end when negative. With `raw`, in characters. */
  offset?: number;
  raw?: boolean;
}

/** The child's answer before it was condensed. For a run that was cut short, its last words. */
export function wholeAnswer(store: Store, run: RunRecord): string {
  const log = store.transcript(run);
  const ending = log.slice(-1).find((event) => event.type === 'end');
  return ending?.text || log.slice().findLast((event) => event.type === 'message')?.text || '';
}

/** A page of a run's events, or with `raw` the child's answer before it was condensed. */
export async function transcript(
  parts: Uses<'store' | 'recovery'>,
  { run_id, limit = USUAL_PAGE, offset = 0, raw }: Page,
) {
  const run = await findRun(parts, run_id);
  const about = { run_id: runIdOf(run), state: run.state };
  const startIn = (total: number) => (offset < 0 ? Math.max(0, total + offset) : offset);

  if (raw) {
    const answer = wholeAnswer(parts.store, run);
    const from = startIn(answer.length);
    const more = from + RAW_PAGE < answer.length;
    return { ...about, result: answer.slice(from, from + RAW_PAGE), next_offset: more ? from + RAW_PAGE : undefined };
  }

  const log = parts.store.transcript(run);
  const from = startIn(log.total);
  const wanted = Math.max(0, Math.min(limit, log.total - from));
  // The fewer events are asked for, the more of each is shown.
  const share = Math.max(300, Math.floor(LIMITS.sharedReply / 3 / Math.max(1, wanted)));
  const events = [];
  let next = from;
  for (let size = 0; next < from + wanted; next++) {
    const reports = log.slice(next, next + 1).map((event) => eventReport(event, share));
    size += JSON.stringify(reports).length;
    if (size > LIMITS.sharedReply && events.length > 0) break;
    events.push(...reports);
  }
  return { ...about, total: log.total, events, next_offset: next < log.total ? next : undefined };
}
