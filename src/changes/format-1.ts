// Format 1 kept a pair of snapshots for each change, in one object store for each workspace. Their trees have all the
// permission bits in a file's mode, and placeholders for untracked names, so git's own diff cannot be used on them.
import { cpSync, existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { inflateSync } from 'node:zlib';
import * as z from 'zod';
import { debug } from '../common/debug.ts';
import { attempt, statOf } from '../common/files.ts';
import { isInside, realPath } from '../common/paths.ts';
import { isControlPath } from '../common/protected-paths.ts';
import { HEARTBEAT_MS } from '../store/claims.ts';
import { readRecord } from '../store/files.ts';
import type { Content, Step } from '../store/ledger.ts';
import type { AgentRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import type { Trash } from '../store/trash.ts';
import { type Changeset, combine, contentsOf, invert, modeOf, same, select } from './edits.ts';
import { ObjectStore } from './objects.ts';
import type { Projects } from './projects.ts';
import { below, type RawPath, statAt, toText } from './raw-path.ts';
import { type Project, survey } from './survey.ts';

const FOLDER = 0o40000;
const UNTRACKED_FILE = 0o160000;
const UNTRACKED_FOLDER = 0o160001;

const span = z.object({ before: z.string(), after: z.string() });
const applies = z.array(z.object({ run: z.number(), span }));
const agentSchema = z.object({
  settledThrough: z.number(),
  undoneThrough: z.number(),
  applies,
  lastUndo: z.object({ run: z.number(), span }).optional(),
});
const runSchema = z.object({
  number: z.number(),
  cwd: z.string().default(''),
  isolated: z.boolean(),
  owner: z.string(),
  activeAt: z.number(),
  openSince: z.string().optional(),
  spans: z.array(span),
  othersFiles: z.array(z.string()),
  ignoredFiles: z.array(z.string()),
});

type Tree = Map<RawPath, Content>;

/** Everything in a snapshot but what it shares with `other`. Its trees are loose objects. */
function readTree(store: string, oid: string, other?: string, folder: RawPath = '', found: Tree = new Map()): Tree {
  const entriesOf = (tree?: string): Tree => {
    const object = tree
      ? inflateSync(readFileSync(path.join(store, 'objects', tree.slice(0, 2), tree.slice(2))))
      : '\0';
    const entries = object
      .toString('latin1')
      .replace(/^[^\0]*\0/, '')
      .matchAll(/(\d+) ([^\0]+)\0(.{20})/gs);
    return new Map(
      [...entries].map(([, mode = '', name = '', id = '']) => [
        name,
        { mode: Number.parseInt(mode, 8), oid: Buffer.from(id, 'latin1').toString('hex') },
      ]),
    );
  };
  const others = entriesOf(other);
  for (const [name, entry] of entriesOf(oid)) {
    const counterpart = others.get(name);
    if (same(entry, counterpart)) continue;
    found.set(below(folder, name), entry);
    if (entry.mode !== FOLDER || counterpart?.mode === UNTRACKED_FOLDER) continue;
    readTree(store, entry.oid, counterpart?.mode === FOLDER ? counterpart.oid : undefined, below(folder, name), found);
  }
  return found;
}

/** What was untracked on either side is left out, as its other content is unknown. */
function compare(before: Tree, after: Tree): Changeset {
  const changes: Changeset = { edits: [], folders: [] };
  const fileIn = (content?: Content) => (content && content.mode !== FOLDER ? content : undefined);
  for (const file of new Set([...before.keys(), ...after.keys()])) {
    const [from, to] = [before.get(file), after.get(file)];
    if ([from, to].some((side) => side && side.mode >= UNTRACKED_FILE)) continue;
    if (!same(fileIn(from), fileIn(to))) changes.edits.push({ path: file, from: fileIn(from), to: fileIn(to) });
    if ((from?.mode === FOLDER) !== (to?.mode === FOLDER)) changes.folders.push([file, to?.mode === FOLDER]);
  }
  return changes;
}

/** What a turn that was cut off has changed in `folder`. A file written after `until` is not its work. */
async function unrecorded(old: ObjectStore, project: Project, folder: string, since: string, until: number) {
  const before = readTree(old.folder, since);
  const untracked = [...before].filter(([, { mode }]) => mode >= UNTRACKED_FILE);
  const earlier = new Map(untracked.map(([file]) => [file, 'ignored' as const]));
  const { files, folders } = await survey(project, folder, { tracked: new Set(before.keys()), earlier });
  const oids = await old.add(folder, [...files.paths()]);
  const after: Tree = new Map(folders.map((each) => [each, { mode: FOLDER, oid: '' }]));
  for (const [file, oid] of oids) after.set(file, { mode: modeOf(statAt(folder, file) ?? { mode: 0 }), oid });
  // A worktree also holds links to the user's settings, and a hook for Python.
  const isLent = (file: RawPath) =>
    file.startsWith('.gsa-python') || (!before.has(file) && statAt(folder, file)?.isSymbolicLink());
  const isLater = (file: RawPath) => (statAt(folder, file)?.mtimeMs ?? 0) > until;
  return select(compare(before, after), (file) => !isLent(file) && !isLater(file) && file);
}

/** Rewrites an agent's changes as a ledger. The caller holds the agent. */
export async function migrate(
  { store, projects, trash }: { store: Store; projects: Projects; trash: Trash },
  agent: AgentRecord,
): Promise<void> {
  const { layout } = store;
  const changes = projects.changesOf(agent);
  const old = new ObjectStore(changes.git, layout.workspace(agent.workspace).formerSnapshots);
  const { settledThrough, undoneThrough, applies, lastUndo } = agentSchema.parse(
    readRecord(changes.folders.record, z.unknown()),
  );
  const changesIn = ({ before, after }: z.infer<typeof span>) =>
    compare(readTree(old.folder, before, after), readTree(old.folder, after, before));

  const [waiting, landed]: [Step[], Step[]] = [[], []];
  for (let number = 1; number <= agent.runs; number++) {
    const run = attempt(() => readRecord(layout.run(agent.id, number).record, runSchema));
    if (run && number > (run.isolated ? settledThrough : undoneThrough)) {
      const lastBeat = statOf(path.join(layout.claims, `agent.${agent.id}.${run.owner}`))?.mtimeMs ?? 0;
      const until = run.isolated ? Infinity : Math.max(run.activeAt, lastBeat) + 2 * HEARTBEAT_MS;
      const cutOff =
        run.openSince && existsSync(run.cwd)
          ? [await unrecorded(old, await projects.open(agent.workspace), run.cwd, run.openSince, until)]
          : [];
      const isOwn = (file: RawPath) =>
        !run.othersFiles.includes(toText(file)) && !(run.isolated && isControlPath(file));
      const own = select(combine([...run.spans.map(changesIn), ...cutOff]), (file) => isOwn(file) && file);
      if (own.edits.length + own.folders.length + run.ignoredFiles.length > 0)
        (run.isolated ? waiting : landed).push({ run: number, ...own });
      for (const name of run.ignoredFiles) {
        const source = path.join(run.cwd, name);
        if (!existsSync(source) || !isInside(run.cwd, realPath(path.dirname(source)))) continue;
        cpSync(source, path.join(changes.left(number, 'files'), name), { recursive: true, verbatimSymlinks: true });
      }
    }
    for (const apply of applies) if (apply.run === number) landed.push({ run: number, ...changesIn(apply.span) });
  }

  const undone = lastUndo && { run: lastUndo.run, ...invert(changesIn(lastUndo.span)) };
  await changes.objects.copyFrom(old, contentsOf([...waiting, ...landed, ...(undone ? [undone] : [])]));
  store.saveLedger(agent.id, {
    waiting: waiting.map((step) => ({ ...step, lands: false, histories: [], large: [] })),
    landed,
    undone,
  });
  store.saveAgent(agent);
  // A run whose record is damaged may have left work there.
  if (store.runs(agent).length === agent.runs) trash.add(changes.folders.formerWorktree);
  debug(`migrated agent ${agent.id} from format 1`);
}
