import * as fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { mirror } from '../../src/changes/copy/mirror.ts';
import { attempt, CLOCK_SLACK_MS } from '../../src/common/files.ts';
import { Trash } from '../../src/store/trash.ts';
import { scratch, writeFiles } from '../support/scratch.ts';

/** Archives and checkouts give many files one time. With one size too, only their content tells them apart. */
const SAME_TIME = 500_000_000;

function write(file, text) {
  fs.writeFileSync(file, text);
  fs.utimesSync(file, SAME_TIME, SAME_TIME);
}

const EDITS = {
  write: ({ at, text }) => write(at, text),
  append: ({ at, text }) => fs.appendFileSync(at, text),
  remove: ({ at }) => fs.rmSync(at, { recursive: true }),
  folder: ({ at }) => fs.mkdirSync(at, { recursive: true }),
  link({ at, text }) {
    fs.rmSync(at, { recursive: true, force: true });
    fs.symlinkSync(text, at);
  },
  chmod: ({ at }) => fs.chmodSync(at, fs.statSync(at).mode ^ 0o011),
  swap({ at, other }) {
    fs.renameSync(at, `${other}.aside`);
    fs.renameSync(other, at);
    fs.renameSync(`${other}.aside`, other);
  },
};

function listing(folder) {
  const describe = (file) => {
    const stats = fs.lstatSync(file);
    if (stats.isSymbolicLink()) return { link: fs.readlinkSync(file) };
    if (stats.isDirectory()) return { mode: stats.mode, entries: listing(file) };
    return { mode: stats.mode, time: Math.round(stats.mtimeMs), text: fs.readFileSync(file, 'utf8') };
  };
  return Object.fromEntries(fs.readdirSync(folder).map((name) => [name, describe(path.join(folder, name))]));
}

/** Waits until all that has been written counts as old, as it does between two runs. */
async function age() {
  const then = Date.now() + CLOCK_SLACK_MS + 1;
  await expect.poll(Date.now, { interval: 5 }).toBeGreaterThan(then);
}

function pair(root) {
  const [from, to] = ['from', 'to'].map((name) => fs.mkdtempSync(path.join(root, name)));
  const files = ['a/a/a', 'a/é/a', 'é/a/a', 'é/é/a'];
  for (const [index, file] of files.entries()) {
    writeFiles(from, { [file]: '' });
    write(path.join(from, file), String(index));
  }
  const trash = new Trash(path.join(root, 'trash'));
  let last;
  async function update({ untouched = [], pinned = [], crowded = [] } = {}) {
    await age();
    const { signal } = new AbortController();
    last = await mirror(from, to, {
      untouched: new Set(untouched),
      crowded: new Set(crowded),
      pinned,
      last,
      trash,
      signal,
    });
    await Promise.all([trash.empty(), age()]);
  }
  return { from, to, update };
}

test('after any edits on both sides, the copy equals its source', async () => {
  const root = scratch();
  const place = fc.array(fc.constantFrom('a', 'é'), { minLength: 1, maxLength: 3 }).map((names) => names.join('/'));
  const anyEdit = fc.record({
    side: fc.constantFrom('from', 'to'),
    kind: fc.constantFrom(...Object.keys(EDITS), 'swap'),
    at: place,
    other: place,
    text: fc.constantFrom('x', 'y', 'longer'),
  });
  const history = fc.array(fc.array(anyEdit, { maxLength: 6 }), { maxLength: 3 });
  const property = fc.asyncProperty(history, fc.subarray(['', 'a', 'é', 'a/é']), async (rounds, crowded) => {
    const sides = pair(root);
    for (const edits of [[], ...rounds]) {
      for (const { side, kind, at, other, text } of edits) {
        attempt(() => EDITS[kind]({ at: path.join(sides[side], at), other: path.join(sides[side], other), text }));
      }
      await sides.update({ crowded });
      expect(listing(sides.to)).toEqual(listing(sides.from));
    }
  });
  await fc.assert(property, { seed: 10, numRuns: 40, endOnFailure: true });
});

test.each(['from', 'to'])('two folders whose files look alike are swapped on the side "%s"', async (side) => {
  const sides = pair(scratch());
  await sides.update();
  EDITS.swap({ at: path.join(sides[side], 'a'), other: path.join(sides[side], 'é') });
  await sides.update();
  expect(listing(sides.to)).toEqual(listing(sides.from));
});

test('an unchanged file is not copied again', async () => {
  const { to, update } = pair(scratch());
  await update();
  const changedAt = () => fs.statSync(path.join(to, 'a/a/a')).ctimeMs;
  const first = changedAt();
  await update();
  await update();
  expect(changedAt()).toBe(first);
});

test('untouched paths stay as they are, and a pinned folder outlives its source', async () => {
  const { from, to, update } = pair(scratch());
  await update();
  write(path.join(to, 'a/a/a'), 'own');
  writeFiles(to, { 'pinned/file': '' });
  fs.rmSync(path.join(from, 'a'), { recursive: true });
  await update({ untouched: ['a/a'], pinned: ['pinned'] });
  expect(fs.readFileSync(path.join(to, 'a/a/a'), 'utf8')).toBe('own');
  expect(fs.readdirSync(path.join(to, 'a'))).toEqual(['a']);
  expect(fs.readdirSync(path.join(to, 'pinned'))).toEqual([]);
});
