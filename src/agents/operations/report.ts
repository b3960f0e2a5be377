import { head } from '../../common/text.ts';
import type { RunRecord } from '../../store/records.ts';
import { LIMITS } from '../limits.ts';
import type { Uses } from '../parts.ts';
import { fit } from '../reports/budget.ts';
import { LISTED_FILES } from '../reports/files.ts';
import { sayOnce } from '../reports/once.ts';
import { type RunReport, runReport, type Standing } from '../reports/run-report.ts';
import { type MergedReport, mergedReport } from '../team/report.ts';
import { teamOf } from '../team/teams.ts';
import type { Refused } from './delegate.ts';

/** Characters for each run of a team that has landed whole. The parent has nothing left to decide about them. */
const LANDED_RUN = 500;

function standingOf({ store, settings }: Uses<'store' | 'settings'>, run: RunRecord): Standing {
  const agent = store.agent(run.agentId);
  const finished = run.state !== 'working';
  return {
    name: agent.name,
    workspace: agent.workspace === settings.workspace ? undefined : agent.workspace,
    unapplied:
      finished &&
      teamOf(store, run)?.state !== 'working' &&
      store.ledger(agent.id).waiting.some((work) => work.run <= run.number),
    closed: finished && run.state !== 'completed' && store.isClosed(agent.id),
  };
}

/** A run without the files that its team's `merged` lists. */
function withoutMerged({ store }: Uses<'store'>, run: RunRecord): RunRecord {
  const team = teamOf(store, run);
  const hasLanded = team?.state === 'completed' && team.included.some(({ agentId }) => agentId === run.agentId);
  return hasLanded ? { ...run, changedFiles: [], changedCount: 0 } : run;
}

/** The report on one run. Its limit grows with `GSA_SUMMARY_TOKENS`, so that the answer asked for fits. */
export function reportRun(
  parts: Uses<'store' | 'settings' | 'claims' | 'runner'>,
  run: RunRecord,
): RunReport & { merged?: MergedReport } {
  const team = teamOf(parts.store, run);
  const merged = team && mergedReport(parts, team);
  const shown = withoutMerged(parts, run);
  const standing = standingOf(parts, run);
  const budget = Math.max(LIMITS.runReply, parts.settings.summaryTokens * 5);
  return fit(budget, (room) => ({ ...runReport(shown, standing, room), merged }));
}

/** The reports on several runs, in order, within one budget. */
export function reportRuns(parts: Uses<'store' | 'settings' | 'claims' | 'runner'>, entries: (RunRecord | Refused)[]) {
  const mostFiles = Math.max(LISTED_FILES / entries.length, 8);
  const renderers = entries.map((entry) => {
    if ('refused' in entry)
      return (room: number) => ({
        name: entry.name,
        state: 'failed',
        error: head(`Not started: ${entry.refused}`, Math.max(room, 120)),
      });
    const standing = { ...standingOf(parts, entry), mostFiles };
    const shown = withoutMerged(parts, entry);
    return (room: number) => runReport(shown, standing, room);
  });
  const teams = entries.map((entry) => ('refused' in entry ? undefined : teamOf(parts.store, entry)));
  // Of several teams, the one that most needs the parent is shown.
  const team = teams.find((each) => each && each.state !== 'completed') ?? teams.find(Boolean);
  const merged = team && mergedReport(parts, team);
  const isWhole = teams.every((each) => each?.state === 'completed' && each.leftOut.length === 0 && each.merger);
  const most = entries.length > 1 ? LIMITS.sharedReply : LIMITS.runReply;
  const budget = isWhole ? Math.min(most, 1000 + LANDED_RUN * Math.max(3, entries.length)) : most;
  return fit(budget, (room) => ({ ...sayOnce(renderers.map((render) => render(room))), merged }));
}
