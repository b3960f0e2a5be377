import { head } from '../../common/text.ts';
import type { RunRecord } from '../../store/records.ts';
import { LIMITS } from '../limits.ts';
import type { Uses } from '../parts.ts';
import { fit } from '../reports/budget.ts';
import { LISTED_FILES } from '../reports/files.ts';
import { sayOnce } from '../reports/once.ts';
import { type RunReport, runReport, type Standing } from '../reports/run-report.ts';
import type { Refused } from './delegate.ts';

function standingOf({ store, settings }: Uses<'store' | 'settings'>, run: RunRecord): Standing {
  const agent = store.agent(run.agentId);
  const finished = run.state !== 'working';
  return {
    name: agent.name,
    workspace: agent.workspace === settings.workspace ? undefined : agent.workspace,
    unapplied: finished && store.ledger(agent.id).waiting.some((work) => work.run <= run.number),
    closed: finished && run.state !== 'completed' && store.isClosed(agent.id),
  };
}

/** The report on one run. Its limit grows with `GSA_SUMMARY_TOKENS`, so that the answer asked for fits. */
export function reportRun(parts: Uses<'store' | 'settings'>, run: RunRecord): RunReport {
  const standing = standingOf(parts, run);
  const budget = Math.max(LIMITS.runReply, parts.settings.summaryTokens * 5);
  return fit(budget, (room) => runReport(run, standing, room));
}

/** The reports on several runs, in order, within one budget. */
export function reportRuns(parts: Uses<'store' | 'settings'>, entries: (RunRecord | Refused)[]) {
  const mostFiles = Math.max(LISTED_FILES / entries.length, 8);
  const renderers = entries.map((entry) => {
    if ('refused' in entry)
      return (room: number) => ({
        name: entry.name,
        state: 'failed',
        error: head(`Not started: ${entry.refused}`, Math.max(room, 120)),
      });
    const standing = { ...standingOf(parts, entry), mostFiles };
    return (room: number) => runReport(entry, standing, room);
  });
  return fit(entries.length > 1 ? LIMITS.sharedReply : LIMITS.runReply, (room) =>
    sayOnce(renderers.map((render) => render(room))),
  );
}
