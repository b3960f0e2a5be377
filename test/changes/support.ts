import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import path from 'node:path';
import { Tracker } from '../../src/workspace/tracker.ts';
import { commitAll, scratch } from '../support/scratch.ts';

/** A workspace with a tracker. `another()` is the tracker of a second process on the same store. */
export function project(files = {}, { repository = true, subfolder = '', env = {} } = {}) {
  const top = scratch(files);
  if (repository) commitAll(top);
  const home = scratch();
  const workspace = path.join(top, subfolder);
  const storeDir = path.join(home, 'store');
  const options = { workspace, storeDir, env: { PATH: process.env.PATH, HOME: home, ...env } };
  const another = (more = {}) => new Tracker({ ...options, ...more });
  const tracker = another();
  let agents = 0;
  const folder = () => path.join(home, 'agents', String(++agents), 'worktree');
  return { top, workspace, home, storeDir, options, tracker, another, folder };
}

/** The span of what `work` does, as a tracker or a worktree sees it. */
export async function during(tracked, work) {
  const before = await tracked.snapshot();
  await work();
  return { before, after: await tracked.snapshot() };
}

/** The changes that `work` makes, as `kind path`. */
export async function changesOf(tracker, work, tracked = tracker) {
  return (await tracker.changes(await during(tracked, work))).map(({ kind, path }) => `${kind} ${path}`);
}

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
