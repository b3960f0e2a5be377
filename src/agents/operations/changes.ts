import { existsSync } from 'node:fs';
import type { AgentChanges } from '../../changes/agent-changes.ts';
import { diff } from '../../changes/diff.ts';
import { combine, contentsOf } from '../../changes/edits.ts';
import { holdWorkspace, type Move, move, type Outcome, resume, rollBack } from '../../changes/landing.ts';
import { installCommands } from '../../changes/lockfiles.ts';
import { toText } from '../../changes/raw-path.ts';
import type { CHANGE_ACTIONS } from '../../common/choices.ts';
import { logFailure } from '../../common/debug.ts';
import { messageOf, Refusal } from '../../common/errors.ts';
import { head } from '../../common/text.ts';
import type { AgentRecord } from '../../store/records.ts';
import { LIMITS } from '../limits.ts';
import type { Uses } from '../parts.ts';
import { listWithin } from '../reports/budget.ts';
import { installAdvice } from '../reports/run-report.ts';
import { findRun } from './wait.ts';

type Parts = Uses<'store' | 'claims' | 'secrets' | 'trash' | 'projects' | 'copies' | 'children' | 'recovery'>;
type ChangeAction = (typeof CHANGE_ACTIONS)[number];

export interface ChangeReport {
  agent_id: string;
  state: 'unapplied' | 'in_workspace' | 'unchanged' | 'applied' | 'discarded' | 'undone' | 'conflict' | 'refused';
  files?: string[];
  files_count?: number;
  conflicts?: string[];
  patch?: string;
  truncated?: true;
  note?: string;
  next?: string;
  error?: string;
}

type Report = Omit<ChangeReport, 'agent_id'>;

const CONFLICT_ADVICE: Record<Move, string> = {
  apply: 'Nothing was applied: the workspace has other edits there. The work is kept; see it with diff, or discard it.',
  undo: "Nothing was undone: other edits overlap the agent's there. Revert those first, or revert by hand from diff.",
  redo: 'Nothing was restored: the workspace has been edited there since the undo.',
};

function filesWithin(all: string[], budget: number) {
  const files = listWithin(all, budget / 4);
  return { files, files_count: files.length < all.length ? all.length : undefined };
}

function reportOn(outcome: Outcome, action: Move, budget: number, notes: string[] = []): Report {
  if (!outcome.ok) {
    return { state: 'conflict', conflicts: listWithin(outcome.conflicts, budget / 2), error: CONFLICT_ADVICE[action] };
  }
  return {
    state: action === 'undo' ? 'undone' : 'applied',
    ...filesWithin(outcome.files, budget),
    note: [...outcome.notes, ...notes].join(' '),
    next: installAdvice(installCommands(outcome.files)),
  };
}

async function show(
  parts: Uses<'store' | 'secrets' | 'projects' | 'recovery'>,
  id: string,
  budget: number,
): Promise<Report> {
  // Looking up the latest run closes it, if it was interrupted.
  const latest = await findRun(parts, id);
  const note = latest.state === 'working' || latest.isUnrecorded ? 'The latest run is not included yet.' : undefined;
  const changes = parts.projects.changesOf(parts.store.agent(id));
  const { waiting, landed } = changes.ledger;
  if (waiting.length + landed.length === 0) return { state: 'unchanged', note };

  const redactor = await parts.secrets.forWorkspace(changes.agent.workspace);
  const room = Math.floor(budget * 0.65);
  // The cut comes after redaction, so that it never leaves the first half of a secret.
  const found = await diff(changes.objects, combine(waiting.length > 0 ? waiting : landed), room + 10_000);
  const large = waiting.flatMap((work) => work.large.map((file) => `added ${toText(file)} (too large to store)`));
  const patch = redactor.redact(found.patch);
  return {
    state: waiting.length > 0 ? 'unapplied' : 'in_workspace',
    ...filesWithin([...found.files, ...large], budget),
    patch: head(patch, room),
    truncated: found.truncated || patch.length > room || undefined,
    note,
  };
}

async function apply({ claims }: Uses<'claims'>, changes: AgentChanges, { runs }: AgentRecord, budget: number) {
  using _ = await holdWorkspace(claims, changes.agent);
  const saved = changes.ledger.waiting.map(({ run }) => changes.left(run, 'files')).filter(existsSync);
  const notes = saved.map((folder) => `Files that stay behind are saved in ${folder}`);
  const resumed = await resume(changes);
  if (resumed?.ok && resumed.move !== 'undo') return reportOn(resumed, 'apply', budget, notes);

  const { waiting, landed, undone } = changes.ledger;
  const action = waiting.length > 0 ? 'apply' : undone?.run === runs && 'redo';
  if (!action) return { state: landed.length > 0 ? 'in_workspace' : 'unchanged' } as const;
  return reportOn(await move(changes, action, runs), action, budget, notes);
}

async function undo({ claims }: Uses<'claims'>, changes: AgentChanges, { id, runs }: AgentRecord, budget: number) {
  using _ = await holdWorkspace(claims, changes.agent);
  const resumed = await resume(changes);
  if (resumed?.ok && resumed.move === 'undo') return reportOn(resumed, 'undo', budget);

  const { waiting, landed } = changes.ledger;
  if (landed.length === 0) {
    if (waiting.length === 0) return { state: 'unchanged' } as const;
    throw new Refusal(`The changes of agent ${id} were never applied. To drop them, use discard.`);
  }
  const notes = landed.some((step) => step.hasCommits) ? ["The agent's commits stay in your history."] : [];
  return reportOn(await move(changes, 'undo', runs), 'undo', budget, notes);
}

/** What takes room goes first, so that this works on a full disk. */
async function discard(
  { claims, copies, trash, children }: Parts,
  changes: AgentChanges,
  { id, runs }: AgentRecord,
): Promise<Report> {
  const { waiting, landed, undone, pending, open } = changes.ledger;
  if (waiting.length === 0 && !open && landed.length > 0) {
    throw new Refusal(`Agent ${id} has no unapplied changes. To take its changes out of the workspace, use undo.`);
  }
  await children.stop(id);
  copies.remove(id);
  for (const folder of [...waiting.map(({ run }) => changes.left(run)), changes.folders.formerWorktree])
    trash.add(folder);
  await copies.emptyTrash();
  if (pending) {
    using _ = await holdWorkspace(claims, changes.agent);
    await rollBack(changes);
  }
  await changes.objects
    .keepOnly(contentsOf([...landed, ...(undone ? [undone] : [])]))
    .catch(logFailure('freeing objects'));
  changes.update(({ discarded }) => ({
    waiting: [],
    open: undefined,
    discarded: waiting.length > 0 || open ? runs : discarded,
  }));
  return { state: 'discarded' };
}

async function act(parts: Parts, id: string, action: ChangeAction, budget: number): Promise<Report> {
  if (action === 'diff') return show(parts, id, budget);
  const { agent, release } = await parts.recovery.holdIdleAgent(id, { evenIfUnrecorded: action === 'discard' });
  try {
    if (agent.format === 1)
      throw new Refusal(`Agent ${id} could not be migrated. Free some disk space, and try again.`);
    const report = await { apply, undo, discard }[action](parts, parts.projects.changesOf(agent), agent, budget);
    // The packages that it installed in its copy belong to work that has now moved.
    if (report.state === 'applied' || report.state === 'undone') parts.copies.forgetInstalls(id);
    return report;
  } finally {
    release();
  }
}

/** Acts on each agent in the order given. One that fails costs the others nothing. */
export async function changes(
  parts: Parts,
  request: { agent_ids: string[]; action: ChangeAction },
  budget: number = LIMITS.sharedReply,
): Promise<ChangeReport[]> {
  const ids = [...new Set(request.agent_ids.map((id) => parts.store.agent(id).id))];
  const reports: ChangeReport[] = [];
  for (const agent_id of ids) {
    const refused = (error: unknown) => ({ state: 'refused' as const, error: messageOf(error) });
    reports.push({ agent_id, ...(await act(parts, agent_id, request.action, budget / ids.length).catch(refused)) });
  }
  if (reports.some(({ state }) => state !== 'refused')) return reports;
  throw new Refusal([...new Set(reports.map(({ error }) => error))].join(' '));
}
