// Moves work onto what the workspace holds now, so that its agent can resolve the conflicts.
import { copyFileSync } from 'node:fs';
import path from 'node:path';
import { makeFolder } from '../store/files.ts';
import type { Edit, Work } from '../store/ledger.ts';
import type { AgentChanges } from './agent-changes.ts';
import { type Changeset, chainsOf, combine, NO_CHANGES, SYMLINK, select } from './edits.ts';
import { withMarkers } from './markers.ts';
import { merge } from './merge.ts';
import { type RawPath, toText } from './raw-path.ts';

export interface Rebased extends Changeset {
  conflicts: RawPath[];
  marked: NonNullable<Work['marked']>;
  /** The agent's edits whose conflict no marker can show. The other side stands. */
  dropped: Edit[];
}

/** An agent's waiting work as edits to the workspace with `beneath` on top of it. Nothing is written there. */
export async function rebase({ objects, agent, ledger }: AgentChanges, beneath = NO_CHANGES): Promise<Rebased> {
  const work = combine(ledger.waiting);
  const { edits, conflicts, contested } = await merge(objects, agent.workspace, work, { beneath });
  const rebased: Rebased = { edits, folders: work.folders, conflicts, marked: [], dropped: [] };
  const chains = chainsOf(work.edits);
  for (const file of conflicts) {
    const edit = { path: file, from: chains.get(file)?.[0]?.from, to: chains.get(file)?.at(-1)?.to };
    const both = await withMarkers(objects, contested.get(file), edit);
    if (both) {
      rebased.edits.push({ path: file, from: contested.get(file), to: both.content });
      rebased.marked.push({ path: file, lookalikes: both.lookalikes });
    } else rebased.dropped.push(edit);
  }
  return rebased;
}

/** Work that `run` starts with, and is judged on as if it were its own. */
export const carried = (run: number, { edits, folders }: Changeset, more: Partial<Work> = {}): Work => ({
  run,
  edits,
  folders,
  lands: false,
  histories: [],
  large: [],
  isCarried: true,
  ...more,
});

/** Saves the agent's version of each dropped file. Gives a sentence for the parent, if there is any such file. */
export async function saveDropped(changes: AgentChanges, dropped: Edit[], run: number): Promise<string | undefined> {
  if (dropped.length === 0) return undefined;
  const folder = changes.left(run, 'conflicts');
  const files = dropped.flatMap(({ path: file, to }) => (to && to.mode !== SYMLINK ? { file, to } : []));
  await changes.objects.extract(
    files.map(({ to }) => to),
    async (fileOf) => {
      for (const { file, to } of files) {
        const target = path.join(folder, toText(file));
        makeFolder(path.dirname(target));
        copyFileSync(fileOf(to), target);
      }
    },
  );
  const names = dropped.slice(0, 5).map((edit) => toText(edit.path));
  const saved = files.length > 0 ? ` Its version is saved in ${folder}` : '';
  return `The agent's change to ${names.join(', ')}${dropped.length > 5 ? ' and more' : ''} could not be merged, so it was taken out and the agent was told.${saved}`;
}

/** Rewrites the waiting work for `run`, where it conflicts with the workspace. */
export async function moveOntoWorkspace(changes: AgentChanges, run: number) {
  const { conflicts, edits, marked, dropped } = await rebase(changes);
  const note = await saveDropped(changes, dropped, run);
  const isInConflict = (file: RawPath) => conflicts.includes(file);
  if (conflicts.length > 0) {
    changes.update(({ waiting }) => ({
      waiting: [
        ...waiting.map((work) => ({ ...work, edits: select(work, (file) => !isInConflict(file) && file).edits })),
        carried(
          run,
          { edits: edits.filter((edit) => isInConflict(edit.path)), folders: [] },
          { marked, lands: waiting.every((work) => work.lands) },
        ),
      ],
    }));
  }
  return { dropped, note };
}
