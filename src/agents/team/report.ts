import { installCommands } from '../../changes/lockfiles.ts';
import { head } from '../../common/text.ts';
import { permissionOf } from '../../run/state.ts';
import type { TeamRecord } from '../../store/team.ts';
import type { Uses } from '../parts.ts';
import { listWithin } from '../reports/budget.ts';
import { summariseFiles } from '../reports/files.ts';
import { installAdvice, RESPOND_ADVICE, runReport } from '../reports/run-report.ts';
import { askingIn } from './wait.ts';

const FILES_ROOM = 500;
const TEXT_ROOM = 1500;

export type MergedReport = ReturnType<typeof mergedReport>;

/** How a team's merge stands, as the parent sees it. */
export function mergedReport(parts: Uses<'store' | 'claims' | 'runner'>, team: TeamRecord) {
  const { store } = parts;
  const { state } = team;
  const asking = askingIn(parts, team);
  const merger = team.merger ? store.findAgent(team.merger) : undefined;
  const number = team.runs.filter((id) => id.startsWith(`${team.merger}-`)).length;
  const run = state === 'working' ? undefined : merger && store.findRun({ agentId: merger.id, number });
  const checked = run && runReport(run, { unapplied: false, closed: false }, TEXT_ROOM);
  const next = {
    working: asking ? RESPOND_ADVICE : 'glm_await',
    completed: installAdvice(installCommands(team.files)),
    kept: `Nothing landed. Each agent keeps its work: apply or discard it with glm_changes.${merger ? ` Agent ${merger.id} holds the merged work: guide it with glm_continue, then apply it.` : ''}`,
  };
  return {
    state,
    agent_id: merger?.id,
    permission: asking && permissionOf(asking),
    error: team.error && head(team.error, TEXT_ROOM),
    // Only a repair has anything to tell.
    result: run?.result && head(run.result, FILES_ROOM),
    verification: checked?.verification && { ...checked.verification, command: undefined },
    checks_changed: checked?.checks_changed,
    ...summariseFiles(team.files, FILES_ROOM),
    left_out: team.leftOut,
    notes: listWithin([...team.notes, ...(run?.notes ?? [])], TEXT_ROOM),
    next: next[state === 'working' || state === 'completed' ? state : 'kept'],
  };
}
