import { cpSync, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import path from 'node:path';
import { chainsOf, contentsOf } from '../../src/changes/edits.ts';
import { move } from '../../src/changes/landing.ts';
import { ObjectStore } from '../../src/changes/objects.ts';
import { Projects } from '../../src/changes/projects.ts';
import { toText } from '../../src/changes/raw-path.ts';
import { Snapshots } from '../../src/changes/snapshots.ts';
import { Layout } from '../../src/store/layout.ts';
import { Store } from '../../src/store/store.ts';
import { commitAll, scratch, writeFiles } from '../support/scratch.ts';

/** A workspace, with a session root of its own. */
export async function project(files = {}, { repository = true, subfolder = '', env = {}, sessionsInside = '' } = {}) {
  const [top, home] = [scratch(files), scratch()];
  if (repository) commitAll(top);
  const workspace = path.join(top, subfolder);
  const sessionRoot = sessionsInside ? path.join(top, sessionsInside) : path.join(home, 'sessions');
  const settings = { home, sessionRoot, writable: [], env: { PATH: process.env.PATH, HOME: home, ...env } };
  const projects = new Projects(settings, new Store(new Layout(sessionRoot)));
  const opened = await projects.open(workspace);
  const store = new ObjectStore(opened.git, path.join(home, 'snapshots'));
  let count = 0;
  const snapshotsOf = (root) => new Snapshots(opened, store, `${store.folder}/index-${++count}`, root, opened.prefix);
  const snapshots = snapshotsOf(top);

  /** The changeset of `work`, which is a function or the files to write. */
  async function during(work, root = top) {
    const using = root === top ? snapshots : snapshotsOf(root);
    const base = await using.take();
    await (typeof work === 'function' ? work(root) : writeFiles(root, work));
    const { edits, folders } = await using.since(base);
    return { edits, folders };
  }

  /** An agent whose runs, given as changesets, are `waiting` or have `landed`. */
  async function agentWith(list, changesets) {
    const changes = projects.changesOf({ id: `agent${++count}`, workspace });
    await changes.objects.copyFrom(store, contentsOf(changesets));
    const steps = changesets.map((each, n) => ({ run: n + 1, lands: false, histories: [], large: [], ...each }));
    changes.update(() => ({ [list]: steps }));
    return Object.assign(changes, { move: (action) => move(changes, action, steps.length) });
  }

  return {
    ...{ top, workspace, home, opened, store, snapshots, during, agentWith },
    /** What `work` changes, as `kind path`. */
    changesOf: async (work) => namesOf(await during(work)),
    /** An agent that has done `work` in a copy of the workspace. */
    async writer(work) {
      const copy = scratch();
      cpSync(top, copy, { recursive: true, verbatimSymlinks: true });
      return agentWith('waiting', [await during(work, copy)]);
    },
  };
}

export const namesOf = ({ edits }) =>
  [...chainsOf(edits)]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([file, [{ from, to }]]) => `${to ? (from ? 'changed' : 'added') : 'deleted'} ${toText(file)}`);

/** Every name below a folder with its mode and bytes, read without the code under test. */
export function contents(folder, skip = ['.git']) {
  const found = {};
  const visit = (name) => {
    const file = Buffer.concat([Buffer.from(folder), Buffer.from(name, 'latin1')]);
    const stats = lstatSync(file);
    if (stats.isSymbolicLink()) found[name] = `-> ${readlinkSync(file, 'latin1')}`;
    else if (stats.isFile()) found[name] = `${stats.mode.toString(8)} ${readFileSync(file, 'latin1')}`;
    else if (stats.isDirectory()) {
      found[name] = 'folder';
      for (const child of readdirSync(file, 'latin1')) if (!skip.includes(child)) visit(`${name}/${child}`);
    }
  };
  visit('');
  return found;
}

export const read = (...parts) => readFileSync(path.join(...parts), 'utf8');

/** Twenty numbered lines, with some replaced. */
export const lines = (replaced = {}, end = '\n') =>
  Array.from({ length: 20 }, (_, n) => `${replaced[n] ?? `line ${n}`}${end}`).join('');

export const manyFiles = (count) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`d${n % 10}/f${n}.txt`, `file ${n}\n`]));
