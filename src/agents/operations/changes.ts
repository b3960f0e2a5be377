import { existsSync } from 'node:fs';
import type { AgentChanges } from '../../changes/agent-changes.ts';
import { contentsOf } from '../../changes/edits.ts';
import { holdWorkspace, type Move, move, type Outcome, resume, rollBack } from '../../changes/landing.ts';
import { installCommands } from '../../changes/lockfiles.ts';
import { isAmong, type Paths, pathsIn, without } from '../../changes/paths.ts';
import { toText } from '../../changes/raw-path.ts';
import type { CHANGE_ACTIONS } from '../../common/choices.ts';
import { logFailure } from '../../common/debug.ts';
import { messageOf, Refusal } from '../../common/errors.ts';
import { oneLine } from '../../common/text.ts';
import type { Step, Work } from '../../store/ledger.ts';
import type { AgentRecord } from '../../store/records.ts';
import { LIMITS } from '../limits.ts';
import type { Uses } from '../parts.ts';
import { checkPathSizes } from '../preflight.ts';
import { listWithin } from '../reports/budget.ts';
import { installAdvice } from '../reports/run-report.ts';
import { handOver } from '../team/teams.ts';
import { diffPage, holderOf } from './diff.ts';

type Parts = Uses<'store' | 'claims' | 'secrets' | 'trash' | 'projects' | 'copies' | 'children' | 'recovery'>;
type ChangeAction = (typeof CHANGE_ACTIONS)[number];

interface Request {
  agent_ids: string[];
  action: ChangeAction;
  paths?: string[];
  offset?: number;
}

type Target = AgentRecord & { paths: Paths };

export interface ChangeReport {
  agent_id: string;
  state: 'unapplied' | 'in_workspace' | 'unchanged' | 'applied' | 'discarded' | 'undone' | 'conflict' | 'refused';
  files?: string[];
  files_count?: number;
  conflicts?: string[];
  patch?: string;
  truncated?: true;
  next_offset?: number;
  note?: string;
  next?: string;
  error?: string;
}

type Report = Omit<ChangeReport, 'agent_id'>;

const CONFLICT_ADVICE: Record<Move, string> = {
  apply: 'Nothing was applied: the work conflicts there, and is kept. glm_continue has the agent resolve it.',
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

async function apply({ claims }: Uses<'claims'>, changes: AgentChanges, { runs, paths }: Target, budget: number) {
  using _ = await holdWorkspace(claims, changes.agent);
  const saved = changes.ledger.waiting.map(({ run }) => changes.left(run, 'files')).filter(existsSync);
  const notes = saved.map((folder) => `Files that stay behind are saved in ${folder}`);
  const resumed = await resume(changes);
  if (resumed?.ok && resumed.move !== 'undo') return reportOn(resumed, 'apply', budget, notes);

  const { waiting, landed, undone } = changes.ledger;
  const action = waiting.length > 0 ? 'apply' : undone?.run === runs && 'redo';
  if (!action) return { state: landed.length > 0 ? 'in_workspace' : 'unchanged' } as const;
  return reportOn(await move(changes, action, runs, paths), action, budget, notes);
}

async function undo({ claims }: Uses<'claims'>, changes: AgentChanges, { id, runs, paths }: Target, budget: number) {
  using _ = await holdWorkspace(claims, changes.agent);
  const resumed = await resume(changes);
  if (resumed?.ok && resumed.move === 'undo') return reportOn(resumed, 'undo', budget);

  const { waiting, landed } = changes.ledger;
  if (landed.length === 0) {
    if (waiting.length === 0) return { state: 'unchanged' } as const;
    throw new Refusal(`The changes of agent ${id} were never applied. To drop them, use discard.`);
  }
  const notes = landed.some((step) => step.hasCommits) ? ["The agent's commits stay in your history."] : [];
  return reportOn(await move(changes, 'undo', runs, paths), 'undo', budget, notes);
}

/** What takes room goes first, so that this works on a full disk. */
async function discard(
  { claims, copies, trash, children }: Parts,
  changes: AgentChanges,
  { id, runs, paths }: Target,
): Promise<Report> {
  const { waiting, landed, undone, pending, open } = changes.ledger;
  if (waiting.length === 0 && !open && landed.length > 0) {
    throw new Refusal(`Agent ${id} has no unapplied changes. To take its changes out of the workspace, use undo.`);
  }
  const rest = without(waiting, paths);
  if (rest.length > 0) {
    if (open || pending)
      throw new Refusal(`Agent ${id} has changes that were cut off. Apply them, or discard without paths.`);
    // Its commits hold the discarded files too.
    changes.update(() => ({ waiting: rest.map((work) => ({ ...work, histories: [] })) }));
    return { state: 'discarded', note: 'The rest still waits, without any commits.' };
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
    .keepOnly(contentsOf([...landed, ...[undone ?? [], changes.ledger.shown ?? []].flat()]))
    .catch(logFailure('freeing objects'));
  changes.update(({ discarded }) => ({
    waiting: [],
    open: undefined,
    discarded: waiting.length > 0 || open ? runs : discarded,
  }));
  return { state: 'discarded' };
}

function checkPaths({ ledger, agent }: AgentChanges, action: ChangeAction, paths: Paths): void {
  const { waiting, landed, undone } = ledger;
  const otherwise = { diff: landed, apply: undone ? [undone] : landed, discard: [], undo: landed }[action];
  const steps: (Step & Partial<Work>)[] = waiting.length > 0 && action !== 'undo' ? waiting : otherwise;
  const files = steps.flatMap(({ edits, large = [] }) => [...edits.map((edit) => edit.path), ...large]);
  if (!paths || files.some((file) => isAmong(paths, file))) return;
  throw new Refusal(
    `Agent ${agent.id} has nothing to ${action} in ${oneLine(paths.map(toText).join(', '), 200)}. In paths, name files or folders that diff lists, without wildcards.`,
  );
}

async function act(parts: Parts, target: AgentRecord, request: Request, budget: number): Promise<Report> {
  const { action, offset } = request;
  const { id } = target;
  const paths = pathsIn(target.workspace, request.paths);
  if (action === 'diff') {
    const page = await diffPage(parts, target, { paths, offset, room: Math.floor(budget * 0.65) });
    checkPaths(parts.projects.changesOf(target), action, paths);
    return { ...page, ...filesWithin(page.files, budget) };
  }
  const { agent, release } = await parts.recovery.holdIdleAgent(id, { evenIfUnrecorded: action === 'discard' });
  using _ = release;
  if (agent.format === 1) throw new Refusal(`Agent ${id} could not be migrated. Free some disk space, and try again.`);
  const changes = parts.projects.changesOf(agent);
  checkPaths(changes, action, paths);
  const report = await { apply, undo, discard }[action](parts, changes, { ...agent, paths }, budget);
  if (report.state !== 'applied' && report.state !== 'undone') return report;
  // The packages that it installed in its copy belong to work that has now moved.
  if (!paths || changes.ledger.waiting.length === 0) parts.copies.forgetInstalls(id);
  const team = parts.store.team(agent.team);
  if (team?.merger === id && report.state === 'applied') await handOver(parts, team);
  return report;
}

/** The agents to act on for one id. What a team landed is its merger's, and lies beneath a member's later work. */
async function targetsOf(parts: Parts, id: string, action: ChangeAction): Promise<AgentRecord[]> {
  const [own, holder] = [parts.store.agent(id), await holderOf(parts, id)];
  const { mergedInto, landed, undone } = parts.store.ledger(id);
  const merger = mergedInto && parts.store.findAgent(mergedInto);
  if (merger && action === 'undo') return landed.length > 0 ? [own, merger] : [merger];
  return merger && action === 'apply' && undone ? [merger, own] : [holder];
}

/** Acts on each agent in the order given. One that fails costs the others nothing. */
export async function changes(
  parts: Parts,
  request: Request,
  budget: number = LIMITS.sharedReply,
): Promise<ChangeReport[]> {
  if (request.offset && request.action !== 'diff') throw new Refusal('offset pages through a diff. Leave it out.');
  checkPathSizes('paths', request.paths);
  const ids = [...new Set(request.agent_ids.map((id) => parts.store.agent(id).id))];
  const refused = (error: unknown): Report => ({ state: 'refused', error: messageOf(error) });
  const done = new Map<string, Report>();
  const actOnAll = async (id: string) => {
    let report: Report = { state: 'unchanged' };
    for (const target of await targetsOf(parts, id, request.action)) {
      const known = done.get(target.id);
      const latest = known
        ? { state: known.state, error: known.error }
        : await act(parts, target, request, budget / ids.length);
      done.set(target.id, latest);
      const note = [target.id !== id && "This is the whole team's work.", latest.note].filter(Boolean).join(' ');
      report = { ...latest, note, files: latest.files && [...new Set([...(report.files ?? []), ...latest.files])] };
      if (report.state === 'conflict') break;
    }
    return report;
  };
  const reports: ChangeReport[] = [];
  for (const agent_id of ids) reports.push({ agent_id, ...(await actOnAll(agent_id).catch(refused)) });
  if (reports.some(({ state }) => state !== 'refused')) return reports;
  throw new Refusal([...new Set(reports.map(({ error }) => error))].join(' '));
}
