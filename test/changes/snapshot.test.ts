import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildSync } from 'esbuild';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { commitAll, git, scratch, writeFiles } from '../support/scratch.ts';
import { changesOf, contents, during, manyFiles, project, read } from './support.ts';

/** The tracker as a program that takes `count` snapshots, with a new file before each, and prints the last. */
function snapshotProgram() {
  const outfile = path.join(scratch(), 'snapshots.cjs');
  const program = `
    const { Tracker } = require('./src/workspace/tracker.ts');
    const [options, count] = process.argv.slice(2).map((argument) => JSON.parse(argument));
    const tracker = new Tracker(options);
    (async () => {
      for (let n = 0; n < count; n++) {
        require('fs').writeFileSync(options.workspace + '/busy-' + process.pid, String(n));
        console.log(await tracker.snapshot());
      }
    })();`;
  buildSync({ stdin: { contents: program, resolveDir: process.cwd() }, bundle: true, platform: 'node', outfile });
  return outfile;
}

describe.each([true, false])('in a repository: %s', (repository) => {
  test('reports added, changed and deleted files, and not what was dirty before', async () => {
    const { workspace, tracker } = project({ a: '1', b: '1', 'c/d': '1', dirty: '1' }, { repository });
    writeFiles(workspace, { dirty: '2', untracked: '1' });
    const changes = await changesOf(tracker, () => {
      writeFiles(workspace, { a: '2', 'new/é "x"\n.txt': '' });
      fs.rmSync(`${workspace}/c`, { recursive: true });
      fs.chmodSync(`${workspace}/b`, 0o600);
    });
    expect(changes).toEqual(['changed a', 'changed b', 'deleted c/d', 'added new/é "x"\n.txt']);
  });

  test('leaves out dependencies, caches and pipes', async () => {
    const { workspace, tracker } = project({ a: '1' }, { repository });
    const changes = await changesOf(tracker, () => {
      writeFiles(workspace, {
        'x/node_modules/m/i.js': '',
        '__pycache__/a.pyc': '',
        'env/pyvenv.cfg': '',
        'env/a': '',
      });
      execFileSync('mkfifo', [`${workspace}/pipe`, `${workspace}/x/.gitignore`]);
    });
    expect(changes).toEqual([]);
  });
});

test('a small workspace is tracked without starting git', async () => {
  const { workspace, tracker, another, options } = project({ a: '1' });
  await tracker.snapshot();
  const changes = await changesOf(another({ env: { ...options.env, PATH: '/nowhere' } }), () => {
    writeFiles(workspace, { a: '2', b: '1' });
  });
  expect(changes).toEqual(['changed a', 'added b']);
});

test('a missing git is named', async () => {
  await expect(project({}, { env: { PATH: '/nowhere' } }).tracker.snapshot()).rejects.toThrow(/needs git.*Install/);
});

test.each([3, 1200])('sees edits that keep size and time, among %i files', async (count) => {
  const { workspace, storeDir, tracker, another } = project(manyFiles(count), { repository: false });
  const large = count > 1000;
  const indexes = () => fs.readdirSync(`${storeDir}/tmp`).map((name) => `${storeDir}/tmp/${name}`);
  const edit = (name, text) => () => {
    fs.writeFileSync(`${workspace}/${name}`, text);
    fs.utimesSync(`${workspace}/${name}`, 1e9, 1e9);
  };
  edit('d1/f1.txt', 'file x\n')();
  await sleep(large ? 2100 : 30);
  await tracker.snapshot();
  const first = indexes();
  expect(first).toHaveLength(Number(large));
  for (let n = 0; n < 9; n++) {
    const using = n % 3 ? tracker : another();
    expect(await changesOf(using, edit('d1/f1.txt', `file ${n}\n`))).toEqual(['changed d1/f1.txt']);
  }
  expect(await changesOf(tracker, () => fs.rmSync(`${workspace}/d2/f2.txt`))).toEqual(['deleted d2/f2.txt']);
  expect(indexes()).toEqual(first);

  for (const damage of [(file) => fs.rmSync(file), (file) => fs.truncateSync(file, 100)]) {
    const changes = await changesOf(tracker, () => {
      indexes().forEach(damage);
      fs.appendFileSync(`${workspace}/d0/f0.txt`, 'more');
    });
    expect(changes).toEqual(['changed d0/f0.txt']);
  }
});

test("nothing of the user's repository changes, and none of its programs run", async () => {
  const { workspace, home, another, options, folder } = project({
    '.gitattributes': '* text eol=lf filter=spy diff=spy merge=spy ident\n',
    'a.txt': 'one\r\n$Id$\r\n',
  });
  const spy = `${home}/spy`;
  fs.writeFileSync(spy, `#!/bin/sh\ntouch ${home}/ran\n`, { mode: 0o755 });
  const settings = ['core.fsmonitor', 'filter.spy.clean', 'filter.spy.smudge', 'diff.spy.textconv', 'diff.external'];
  for (const key of settings) git(workspace, 'config', key, spy);
  git(workspace, 'config', 'core.autocrlf', 'true');
  fs.copyFileSync(`${workspace}/.git/config`, `${home}/.gitconfig`);
  fs.copyFileSync(spy, `${workspace}/.git/hooks/post-index-change`);
  const original = contents(workspace, []);

  const tracker = another({ env: { ...options.env, GIT_DIR: '/nowhere', GIT_INDEX_FILE: `${workspace}/.git/index` } });
  const worktree = await tracker.createWorktree(folder());
  expect(read(worktree.cwd, 'a.txt')).toBe('one\r\n$Id$\r\n');
  fs.copyFileSync(`${workspace}/.git/config`, `${worktree.root}/.git/config`);
  const span = await during(worktree, () => writeFiles(worktree.cwd, { 'a.txt': 'two\r\n$Id$\n' }));
  expect((await tracker.diff([span], 1000)).patch).toContain('+two\r\n');
  const applied = await tracker.apply([span]);
  expect(read(workspace, 'a.txt')).toBe('two\r\n$Id$\n');
  await tracker.undo([applied.span]);
  expect(contents(workspace, [])).toEqual(original);
  expect(fs.existsSync(`${home}/ran`)).toBe(false);
});

describe('ignore rules', () => {
  test("come from parents' files, info/exclude and the global excludes, and spare tracked files", async () => {
    const files = { '.gitignore': '*.log\n/app/out/\n', 'app/a': '', 'app/node_modules/fixture.js': '' };
    const { top, workspace, home, tracker } = project(files, { subfolder: 'app' });
    writeFiles(home, { '.gitconfig': '[core]\nexcludesFile = ~/ignored', ignored: '*.swp' });
    writeFiles(top, { '.git/info/exclude': 'notes', 'app/kept.log': '', 'app/out/kept': '' });
    git(workspace, 'add', '-f', 'kept.log', 'out/kept');
    const names = ['x.log', 'kept.log', 'out/x', 'out/kept', 'a.swp', 'notes', '../outside', 'node_modules/more.js'];
    const changes = await changesOf(tracker, () =>
      writeFiles(workspace, Object.fromEntries(names.map((n) => [n, 'x']))),
    );
    expect(changes).toEqual(['changed kept.log', 'added node_modules/more.js', 'changed out/kept']);

    git(workspace, 'add', '-f', 'x.log');
    expect(await changesOf(tracker, () => writeFiles(workspace, { 'x.log': 'y' }))).toEqual(['changed x.log']);
  });

  test('a workspace that its repository ignores is still tracked', async () => {
    const { workspace, tracker } = project({ '.gitignore': '*', 'play/a': '1' }, { subfolder: 'play' });
    expect(await changesOf(tracker, () => writeFiles(workspace, { a: '2' }))).toEqual(['changed a']);
  });

  test('an edit to .gitignore neither adds, deletes nor hides files', async () => {
    const { workspace, tracker } = project({ '.gitignore': '.env*\ndata/\n', '.env': 'KEY', 'data/big': '1' });
    writeFiles(workspace, { 'notes/a': '1', 'notes/b': '1' });
    const original = contents(workspace);
    const span = await during(tracker, () =>
      writeFiles(workspace, { '.gitignore': 'notes/\n', '.env.example': '', 'notes/b': '2', 'notes/ignored': '' }),
    );
    expect((await tracker.changes(span)).map(({ path }) => path)).toEqual(['.env.example', '.gitignore', 'notes/b']);
    fs.rmSync(`${workspace}/notes/ignored`);
    expect((await tracker.undo([span])).ok).toBe(true);
    expect(contents(workspace)).toEqual(original);
  });

  test('agree with git', async () => {
    const part = fc.constantFrom('a', 'b', 'A', '*', '**', '?', '*.c', '[ab]', 'é', '\\[id\\]');
    const pattern = fc
      .tuple(
        fc.constantFrom('', '', '!'),
        fc.constantFrom('', '/'),
        fc.array(part, { minLength: 1, maxLength: 2 }),
        fc.constantFrom('', '/'),
      )
      .map(([not, anchor, parts, end]) => `${not}${anchor}${parts.join('/')}${end}`);
    const file = fc.array(pattern, { maxLength: 4 }).map((patterns) => patterns.join('\r\n'));
    const names = ['b', 'x.c', 'a/x.c', 'a/a/b', 'a/a/a/é', 'a/b/a', '[id]/a/x.c', '[id]/b'];
    const property = fc.asyncProperty(file, file, file, async (outer, inner, other) => {
      const { workspace, tracker } = project({}, { repository: false });
      git(workspace, 'init', '-q');
      const span = await during(tracker, () => {
        writeFiles(workspace, Object.fromEntries(names.map((name) => [name, ''])));
        writeFiles(workspace, { '.gitignore': outer, 'a/.gitignore': inner, '[id]/.gitignore': other });
      });
      const expected = git(workspace, 'ls-files', '-z', '--others', '--exclude-standard').split('\0').slice(0, -1);
      expect((await tracker.changes(span)).map(({ path }) => path).sort()).toEqual(expected.sort());
    });
    await fc.assert(property, { seed: 7, numRuns: 80 });
  });

  test('an inner file can bring back a folder', async () => {
    const { workspace, tracker } = project({ '.gitignore': 'build\n*.o', '[id]/.gitignore': '!build' });
    const changes = await changesOf(tracker, () =>
      writeFiles(workspace, { '[id]/build/x/a': '', '[id]/build/a.o': '' }),
    );
    expect(changes).toEqual(['added [id]/build/x/a']);
  });
});

test('files in submodules and nested repositories are ordinary files', async () => {
  const library = commitAll(scratch({ 'a.log': '1', '.gitignore': 'out' }));
  const { workspace, tracker, folder } = project({ '.gitignore': '*.log' });
  git(workspace, '-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', library, 'sub');
  writeFiles(workspace, { 'nested/b': '1' });
  git(`${workspace}/nested`, 'init', '-q');
  const worktree = await tracker.createWorktree(folder());
  const edit = (root) => () => writeFiles(root, { 'sub/a.log': '2', 'sub/b.log': '', 'sub/out': '', 'nested/b': '2' });
  const expected = ['changed nested/b', 'changed sub/a.log', 'added sub/b.log'];
  expect(await changesOf(tracker, edit(worktree.cwd), worktree)).toEqual(expected);
  expect(await changesOf(tracker, edit(workspace))).toEqual(expected);
  expect(git(worktree.cwd, 'status', '--short')).toContain('A  sub');
});

test('the session root is left out when it lies in the workspace', async () => {
  const { workspace, another } = project({ a: '1' });
  const root = `${workspace}/.sessions`;
  const tracker = another({ storeDir: `${root}/store`, exclude: [root] });
  expect(await changesOf(tracker, () => writeFiles(root, { record: '' }))).toEqual([]);
  const worktree = await tracker.createWorktree(`${root}/agents/1/worktree`);
  expect(fs.readdirSync(worktree.root).sort()).toEqual(['.git', 'a']);
  const span = await during(worktree, () => writeFiles(worktree.cwd, { '.sessions/planted': '' }));
  expect(await tracker.apply([span])).toEqual({ ok: false, conflicts: ['.sessions/planted'] });
});

test('unreadable files and folders fail nothing, and do not count as added once readable', async () => {
  const { workspace, home, options, another } = project(
    { file: '1', 'shut/a': '1', 'listed/a': '1' },
    { repository: false },
  );
  const modes = { file: 0, shut: 0, listed: 0o444 };
  const program = snapshotProgram();
  for (const folder of [workspace, home, path.dirname(program)]) fs.chmodSync(folder, 0o777);
  for (const [name, mode] of Object.entries(modes)) fs.chmodSync(`${workspace}/${name}`, mode);
  // Root can read anything, so the program gives that up once it has started.
  const drop = 'process.getuid() || process.setuid(65534); require(process.argv[1]);';
  const before = execFileSync(process.execPath, ['-e', drop, program, JSON.stringify(options), '1'])
    .toString()
    .trim();
  for (const name of Object.keys(modes)) fs.chmodSync(`${workspace}/${name}`, 0o755);
  const tracker = another();
  expect(await tracker.changes({ before, after: await tracker.snapshot() })).toEqual([]);
  expect(await changesOf(tracker, () => writeFiles(workspace, { 'shut/a': '2' }))).toEqual(['changed shut/a']);
});

test("snapshots outlive the user's packs, which they share", async () => {
  const { workspace, storeDir, tracker, another } = project(manyFiles(300));
  git(workspace, 'gc', '-q');
  writeFiles(workspace, { 'large.bin': Buffer.alloc(9 << 20, 1) });
  const original = contents(workspace);
  const span = await during(tracker, () => {
    const packs = fs.readdirSync(`${storeDir}/objects/pack`);
    expect(packs.map((name) => fs.statSync(`${storeDir}/objects/pack/${name}`).nlink)).toEqual([2, 2]);
    fs.rmSync(workspace, { recursive: true });
  });
  expect((await another().undo([span])).changes).toHaveLength(301);
  expect(contents(workspace)).toEqual(original);
});

test('a snapshot asked for during another sees what was written in between', async () => {
  const { workspace, tracker } = project(manyFiles(300), { repository: false });
  const first = tracker.snapshot();
  await sleep(5);
  writeFiles(workspace, { 'd0/f0.txt': 'new' });
  const [, ...later] = await Promise.all([first, tracker.snapshot(), tracker.snapshot()]);
  for (const snapshot of later) expect(await tracker.read(snapshot, 'd0/f0.txt')).toBe('new');
});

test('processes that are killed at any moment leave the store usable', async () => {
  const { workspace, options, another, folder } = project(manyFiles(400), { repository: false });
  const program = snapshotProgram();
  for (const delay of [60, 110, 170, 260, 400]) {
    const children = [1, 2].map(() =>
      spawn(process.execPath, [program, JSON.stringify(options), '1e6'], { stdio: 'ignore' }),
    );
    const exits = children.map((child) => once(child, 'exit'));
    await sleep(delay);
    for (const child of children) child.kill('SIGKILL');
    expect(await Promise.all(exits)).toEqual(Array(2).fill([null, 'SIGKILL']));
  }
  expect(contents((await another().createWorktree(folder())).root)).toEqual(contents(workspace));
});

describe('collect', () => {
  const age = (storeDir) => {
    for (const name of fs.readdirSync(storeDir, { recursive: true })) fs.utimesSync(`${storeDir}/${name}`, 1e9, 1e9);
  };

  test('keeps listed and recent snapshots, and frees the rest', async () => {
    const { workspace, storeDir, tracker, another } = project({ a: 'old', ...manyFiles(300) }, { repository: false });
    const listed = await during(tracker, () => writeFiles(workspace, { a: 'listed', 'd9/f99.txt': '' }));
    const unlisted = await during(tracker, () => writeFiles(workspace, { a: 'unlisted' }));
    age(storeDir);
    const recent = await during(tracker, () => writeFiles(workspace, { a: 'recent' }));
    await another().collect([listed.before]);
    expect(await tracker.read(listed.before, 'd9/f99.txt')).toBe('file 99\n');
    expect(await tracker.read(recent.before, 'a')).toBe('unlisted');
    await expect(tracker.read(unlisted.before, 'a')).rejects.toThrow(/snapshot is missing/);
  });

  test('a tracker whose last scan was freed stores everything again', async () => {
    const { workspace, storeDir, tracker, another, folder } = project(manyFiles(300), { repository: false });
    await sleep(30);
    await tracker.snapshot();
    age(storeDir);
    await another().collect([]);
    expect(Object.values(contents(`${storeDir}/objects`)).filter((kind) => kind !== 'folder')).toEqual([]);
    expect(contents((await tracker.createWorktree(folder())).root)).toEqual(contents(workspace));
  });
});
