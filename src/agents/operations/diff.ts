import { diff } from '../../changes/diff.ts';
import { combine } from '../../changes/edits.ts';
import { isAmong, only, type Paths } from '../../changes/paths.ts';
import { toText } from '../../changes/raw-path.ts';
import { Refusal } from '../../common/errors.ts';
import type { AgentRecord } from '../../store/records.ts';
import type { Uses } from '../parts.ts';
import { currentTeam } from '../team/teams.ts';
import { findRun } from './wait.ts';

/** The agent whose ledger has this one's work: itself, or its team's merger if it has done nothing since the merge. */
export async function holderOf(parts: Uses<'store' | 'claims' | 'projects' | 'recovery'>, id: string) {
  const agent = parts.store.agent(id);
  await currentTeam(parts, agent.team);
  const { mergedInto, waiting, landed } = parts.store.ledger(agent.id);
  return (mergedInto && waiting.length + landed.length === 0 && parts.store.findAgent(mergedInto)) || agent;
}

/** One page of an agent's patch, of at most `room` characters. The first comes with the list of files. */
export async function diffPage(
  parts: Uses<'store' | 'secrets' | 'projects' | 'recovery'>,
  agent: AgentRecord,
  { paths, offset = 0, room }: { paths: Paths; offset?: number; room: number },
) {
  // Looking up the latest run closes it, if it was interrupted.
  const latest = await findRun(parts, agent.id);
  const note = latest.state === 'working' || latest.isUnrecorded ? 'The latest run is not included yet.' : undefined;
  const { objects, ledger } = parts.projects.changesOf(agent);
  const { waiting, landed } = ledger;
  if (waiting.length + landed.length === 0) return { state: 'unchanged' as const, files: [], note };

  const redactor = await parts.secrets.forWorkspace(agent.workspace);
  const work = only(combine(waiting.length > 0 ? waiting : landed), paths);
  const large = waiting.flatMap((each) => each.large.filter((file) => isAmong(paths, file)));
  // Pages are cut from the redacted patch, well short of where git was stopped, so none holds half a secret.
  const needed = offset + room + 10_000;
  let [found, patch] = [{ files: [] as string[], truncated: true }, ''];
  for (let size = needed; found.truncated && patch.length < needed; size *= 2) {
    const read = await diff(objects, work, size);
    [found, patch] = [read, redactor.redact(read.patch)];
  }
  if (offset > patch.length)
    throw new Refusal(`offset ${offset} is past the end of the patch, which has ${patch.length} characters.`);
  const isLast = patch.length <= offset + room;
  const page = patch.slice(offset, offset + room);
  const text = isLast ? page : page.slice(0, page.lastIndexOf('\n') + 1) || page.replace(/[\ud800-\udbff]$/, '');
  return {
    state: waiting.length > 0 ? ('unapplied' as const) : ('in_workspace' as const),
    files: offset > 0 ? [] : [...found.files, ...large.map((file) => `added ${toText(file)} (too large to store)`)],
    patch: text,
    truncated: isLast ? undefined : (true as const),
    next_offset: isLast ? undefined : offset + text.length,
    note,
  };
}
