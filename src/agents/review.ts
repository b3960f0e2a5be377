// Gives a new agent the work that it is to look at: `base` and `changes_of`.
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import type { AgentChanges } from '../changes/agent-changes.ts';
import { diff } from '../changes/diff.ts';
import { type Changeset, combine, contentsOf, filesOf, select } from '../changes/edits.ts';
import { ObjectStore } from '../changes/objects.ts';
import { type RawPath, toText } from '../changes/raw-path.ts';
import { carried } from '../changes/rebase.ts';
import { sinceRevision } from '../changes/since-revision.ts';
import { Refusal } from '../common/errors.ts';
import { removeTree } from '../common/system.ts';
import { head, oneLine } from '../common/text.ts';
import { loadDenyRules } from '../denials/settings.ts';
import { isProjectSecret } from '../guard/paths/secrets.ts';
import { holderOf } from './operations/diff.ts';
import { findRun } from './operations/wait.ts';
import type { Uses } from './parts.ts';

type Parts = Uses<'settings' | 'store' | 'claims' | 'secrets' | 'projects' | 'recovery'>;

const PATCH_CHARS = 60_000;
const LIST_CHARS = 10_000;

/** Another agent's work, and the part of it that the workspace lacks. */
export interface OthersWork {
  changes: AgentChanges;
  all: Changeset;
  unapplied: Changeset;
}

async function describe(parts: Parts, workspace: string, store: ObjectStore, changes: Changeset, rest: string) {
  const { reads } = loadDenyRules(workspace, parts.settings);
  const isHidden = (file: RawPath) =>
    reads.covers(path.join(workspace, toText(file))) || isProjectSecret(`/${toText(file)}`);
  const shown = select(changes, (file) => !isHidden(file) && file);
  const hidden = filesOf(combine([changes])).length - filesOf(combine([shown])).length;
  // The cut comes after redaction, so that it never leaves the first half of a secret.
  const found = await diff(store, shown, PATCH_CHARS + 10_000);
  const patch = (await parts.secrets.forWorkspace(workspace)).redact(found.patch);
  return [
    head(found.files.join('\n'), LIST_CHARS) || 'No file differs.',
    hidden > 0 && `Secret or denied files that are left out: ${hidden}.`,
    head(patch, PATCH_CHARS),
    (found.truncated || patch.length > PATCH_CHARS) && `The diff is cut here. ${rest}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

export async function baseNotice(parts: Parts, workspace: string, base: string): Promise<string> {
  const project = await parts.projects.open(workspace);
  const store = new ObjectStore(project.git, mkdtempSync(path.join(tmpdir(), 'gsa-base-')));
  await using _ = { [Symbol.asyncDispose]: () => removeTree(store.folder) };
  const { commit, changes } = await sinceRevision(project, store, base);
  const rest = `See the rest with \`git diff ${commit} -- <path>\`, and read the untracked files.`;
  const described = await describe(parts, workspace, store, changes, rest);
  return `The changes from ${oneLine(base, 100)} to the working folder, uncommitted ones included:\n${described}`;
}

export async function workOf(parts: Parts, id: string): Promise<OthersWork> {
  const agent = await holderOf(parts, id);
  if ((await findRun(parts, agent.id)).state === 'working')
    throw new Refusal(`Agent ${agent.id} is still working. Wait for it with glm_await, then try again.`);
  const changes = parts.projects.changesOf(agent);
  const { landed, waiting, undone } = changes.ledger;
  const unapplied = combine(waiting.length + landed.length === 0 && undone ? [undone] : waiting);
  const all = combine([...landed, unapplied]);
  if (all.edits.length === 0) throw new Refusal(`Agent ${agent.id} has no changes. Leave changes_of out.`);
  return { changes, all, unapplied };
}

export async function workNotice(parts: Parts, { changes: { agent, objects }, all }: OthersWork): Promise<string> {
  const rest = 'For the rest, read the listed files, or run `git diff HEAD -- <path>`.';
  const described = await describe(parts, agent.workspace, objects, all, rest);
  return `The changes of agent ${agent.id}, which the working folder includes:\n${described}`;
}

/** Puts unapplied work into a new agent's copy. A writer builds on it, so both then wait for one apply. */
export async function share({ changes, unapplied }: OthersWork, own: AgentChanges, isReadOnly: boolean): Promise<void> {
  await own.objects.copyFrom(changes.objects, contentsOf([unapplied]));
  const marked = changes.ledger.waiting.flatMap((work) => work.marked ?? []);
  own.update(() =>
    isReadOnly ? { shown: { run: 1, ...unapplied } } : { waiting: [carried(1, unapplied, { marked })] },
  );
}
