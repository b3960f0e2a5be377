// Moves an agent's changes into the workspace and out again, all or nothing. Each move is in the ledger before its
// first file is written, so one that is cut off can be finished, and then undone whole.
import { rmSync } from 'node:fs';
import path from 'node:path';
import { debug } from '../common/debug.ts';
import { messageOf, Refusal } from '../common/errors.ts';
import { statOf } from '../common/files.ts';
import { oneLine } from '../common/text.ts';
import { repositoryAt } from '../git/repository.ts';
import { type Claims, keepTrying } from '../store/claims.ts';
import type { Ledger, Work } from '../store/ledger.ts';
import type { AgentChanges } from './agent-changes.ts';
import { landHistory } from './commits.ts';
import { linkOrCopy } from './copy/leftovers.ts';
import { combine, filesOf, invert } from './edits.ts';
import { unresolved } from './markers.ts';
import { type Merge, merge, obstructed } from './merge.ts';
import { isAmong, only, type Paths, without } from './paths.ts';
import { onDisk, parentsOf, statAt, toText } from './raw-path.ts';
import { makeFolders, Overtaken, write } from './write.ts';

const WORKSPACE_WAIT_MS = 30_000;

type Pending = NonNullable<Ledger['pending']>;
export type Move = Pending['action'];

export type Outcome = { ok: true; move: Move; files: string[]; notes: string[] } | { ok: false; conflicts: string[] };

/** One move at a time in a workspace, and none while an agent's command runs in place there. */
export async function holdWorkspace(claims: Claims, { id, workspace }: AgentChanges['agent']): Promise<Disposable> {
  if (!statOf(workspace)?.isDirectory()) {
    throw new Refusal(`The workspace ${workspace} was moved or deleted. Put it back, and try again.`);
  }
  const release = await keepTrying(() => claims.takeMerge(id, workspace), WORKSPACE_WAIT_MS);
  if (release) return release;
  const writer = claims.writerIn(workspace, id);
  throw new Refusal(
    writer
      ? `Agent ${writer} is writing in this workspace. Wait for it with glm_await, then try again.`
      : 'Another apply or undo is still changing this workspace. Try again.',
  );
}

/** Lands the waiting work, takes the landed work out, or puts back what the last undo took. `run` is the latest. */
export async function move(changes: AgentChanges, action: Move, run: number, paths?: Paths): Promise<Outcome> {
  const { waiting, landed, undone } = changes.ledger;
  const steps = { apply: waiting, undo: [invert(combine(landed))], redo: undone ? [undone] : [] }[action];
  const merged = await merge(changes.objects, changes.agent.workspace, only(combine(steps), paths));
  const large = action === 'apply' ? waiting.flatMap((work) => largeFilesOf(changes, workAmong(work, paths))) : [];
  const marked =
    action === 'apply'
      ? await unresolved(
          changes.objects,
          waiting.map((work) => only(work, paths)),
        )
      : [];
  const blocked = obstructed(changes.agent.workspace, [...merged.edits, ...large.map((path) => ({ path }))]);
  const conflicts = [...new Set([...[...merged.conflicts, ...blocked].map(toText), ...marked])];
  if (conflicts.length > 0) return { ok: false, conflicts };
  const pending = { action, run, paths, edits: merged.edits, folders: merged.folders };
  changes.update(() => ({ pending }));
  return finish(changes, pending, merged);
}

/** Finishes a move that was cut off, if there is one. Where others' edits now stand in its way, it is taken back. */
export async function resume(changes: AgentChanges): Promise<Outcome | undefined> {
  const { pending } = changes.ledger;
  if (!pending) return undefined;
  const merged = await merge(changes.objects, changes.agent.workspace, pending);
  return merged.conflicts.length > 0 ? rollBack(changes) : finish(changes, pending, merged);
}

/** Takes back what a move that was cut off has written. A file that someone has since edited there stays as it is. */
export async function rollBack(changes: AgentChanges): Promise<undefined> {
  const { objects, agent, ledger } = changes;
  if (!ledger.pending) return;
  await write(objects, agent.workspace, await merge(objects, agent.workspace, invert(ledger.pending)));
  changes.update(() => ({ pending: undefined }));
}

async function finish(changes: AgentChanges, { action, paths, ...step }: Pending, merged: Merge): Promise<Outcome> {
  try {
    await write(changes.objects, changes.agent.workspace, merged);
  } catch (error) {
    const state = await rollBack(changes).then(
      () => 'Nothing was changed',
      (failure) => debug('rolling back', failure) ?? 'Some files were written, and the same call finishes the rest',
    );
    if (error instanceof Overtaken && !changes.ledger.pending) return { ok: false, conflicts: [toText(error.path)] };
    throw new Refusal(`Cannot write to the workspace: ${messageOf(error)}. ${state}. Fix that and try again.`);
  }

  const rest = without(changes.ledger.waiting, paths);
  const works = action === 'apply' ? changes.ledger.waiting.map((work) => workAmong(work, paths)) : [];
  // Of two large files with one name, the later takes the place.
  const notes = works.toReversed().flatMap((work) => landLarge(changes, work));
  let hasCommits = false;
  // Commits land with the last of their files.
  for (const work of rest.length > 0 ? [] : works) {
    const commits = await landCommits(changes, work);
    notes.push(...commits.notes);
    hasCommits ||= commits.anyLanded;
  }
  changes.update(({ landed, waiting, undone }) => ({
    pending: undefined,
    waiting: action === 'apply' ? rest : waiting,
    landed: action === 'undo' ? without(landed, paths) : [...landed, { ...step, hasCommits: hasCommits || undefined }],
    undone: {
      apply: undefined,
      undo: { run: step.run, ...combine([invert(step), ...(undone?.run === step.run ? [undone] : [])]) },
      redo: undone && without([undone], paths)[0],
    }[action],
  }));
  return {
    ok: true,
    move: action,
    files: [...filesOf(step), ...works.flatMap(({ large }) => large.map(toText))],
    notes,
  };
}

const workAmong = (work: Work, paths: Paths) => ({ ...work, large: work.large.filter((file) => isAmong(paths, file)) });

const largeFilesOf = (changes: AgentChanges, { run, large }: Work) =>
  large.filter((file) => statAt(changes.left(run, 'large'), file));

/** A new file that is too large to store is moved, so `undo` knows nothing of it. */
function landLarge(changes: AgentChanges, work: Work): string[] {
  const [folder, { workspace }] = [changes.left(work.run, 'large'), changes.agent];
  return largeFilesOf(changes, work).map((file) => {
    try {
      makeFolders(workspace, parentsOf(file));
      if (statAt(workspace, file)) throw new Overtaken(file);
      linkOrCopy(onDisk(folder, file), workspace, file);
      rmSync(onDisk(folder, file));
      return `${toText(file)} is too large to store, so undo will leave it.`;
    } catch (error) {
      return `The large file ${toText(file)} stays in ${folder}: ${messageOf(error)}.`;
    }
  });
}

async function landCommits(changes: AgentChanges, { run, histories }: Work) {
  const notes: string[] = [];
  let anyLanded = false;
  // A submodule's commits come before those that refer to them, which cannot land without them.
  let obstacle: string | undefined;
  for (const history of histories.toReversed()) {
    const repository = repositoryAt(path.resolve(changes.agent.workspace, history.repository));
    const bundle = history.bundle && path.join(changes.left(run, 'commits'), history.bundle);
    obstacle &&= 'those in an inner repository did not either';
    obstacle ??= repository
      ? await landHistory(changes.git, repository, history, bundle).catch((error) => oneLine(messageOf(error), 200))
      : 'the repository is gone';
    anyLanded ||= !obstacle && history.start.commit !== history.end.commit;
    const where = /^[./]*$/.test(history.repository) ? '' : ` in ${history.repository}`;
    const saved = bundle ? ` They are saved in ${bundle}` : '';
    if (obstacle) notes.push(`The agent's commits${where} did not land, only their files: ${obstacle}.${saved}`);
    else if (history.end.ref !== history.start.ref)
      notes.push(`The branch${where} is now ${history.end.ref.slice('refs/heads/'.length)}.`);
  }
  return { notes, anyLanded };
}
