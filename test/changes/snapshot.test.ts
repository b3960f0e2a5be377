import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { diff } from '../../src/changes/diff.ts';
import { combine } from '../../src/changes/edits.ts';
import { toText } from '../../src/changes/raw-path.ts';
import { LARGE_BYTES, survey } from '../../src/changes/survey.ts';
import { commitAll, git, scratch, writeFiles } from '../support/scratch.ts';
import { contents, manyFiles, namesOf, project, read } from './support.ts';

const each = (names, text) => Object.fromEntries(names.map((name) => [name, text]));

describe.each([true, false])('in a repository: %s', (repository) => {
  test('reports added, changed and deleted files, and not what was dirty before', async () => {
    const { workspace, changesOf } = await project({ a: '1', b: '1', 'c/d': '1', dirty: '1' }, { repository });
    writeFiles(workspace, { dirty: '2', untracked: '1' });
    const changes = await changesOf(() => {
      writeFiles(workspace, { a: '2', 'new/é "x"\n.txt': '' });
      fs.rmSync(`${workspace}/c`, { recursive: true });
      fs.chmodSync(`${workspace}/b`, 0o600);
    });
    expect(changes).toEqual(['changed a', 'changed b', 'deleted c/d', 'added new/é "x"\n.txt']);
  });

  test('leaves out dependencies, caches and pipes', async () => {
    const { workspace, changesOf } = await project({ a: '1' }, { repository });
    const changes = await changesOf(() => {
      writeFiles(workspace, each(['x/node_modules/m/i.js', '__pycache__/a.pyc', 'env/pyvenv.cfg', 'env/a'], ''));
      execFileSync('mkfifo', [`${workspace}/pipe`]);
    });
    expect(changes).toEqual([]);
  });
});

test('a missing git is named', async () => {
  await expect(project({}, { env: { PATH: '/nowhere' } })).rejects.toThrow(/git was not found.*Install/);
});

test('sees edits that keep size and time', async () => {
  const { workspace, changesOf } = await project(manyFiles(30), { repository: false });
  for (let n = 0; n < 5; n++) {
    const changes = await changesOf(() => {
      writeFiles(workspace, { 'd1/f1.txt': `edit ${n}\n` });
      fs.utimesSync(`${workspace}/d1/f1.txt`, 1e9, 1e9);
    });
    expect(changes).toEqual(['changed d1/f1.txt']);
  }
});

test.each([
  { what: 'deleted', damage: (index) => fs.rmSync(index) },
  { what: 'cut short', damage: (index) => fs.truncateSync(index, 100) },
  { what: 'locked by a git that was killed', damage: (index) => fs.writeFileSync(`${index}.lock`, '') },
])('an index that was $what is built again', async ({ damage }) => {
  const { workspace, store, changesOf } = await project(manyFiles(30));
  const changes = await changesOf(() => {
    damage(`${store.folder}/index-1`);
    writeFiles(workspace, { 'd0/f0.txt': 'more' });
    fs.chmodSync(`${workspace}/d1/f1.txt`, 0o600);
  });
  expect(changes).toEqual(['changed d0/f0.txt', 'changed d1/f1.txt']);
});

test('a change of mode carries the present text, not that of an edit that was taken back', async () => {
  const { workspace, store, snapshots } = await project({ a: 'original' });
  const base = await snapshots.take();
  writeFiles(workspace, { a: 'tried' });
  await snapshots.since(base);
  writeFiles(workspace, { a: 'original' });
  fs.chmodSync(`${workspace}/a`, 0o600);
  const { edits } = await snapshots.since(base);
  expect(await store.text(edits[0].to)).toBe('original');
});

test('a file that grows too large to store was not deleted', async () => {
  const { workspace, changesOf } = await project({ data: '1' });
  expect(await changesOf(() => fs.truncateSync(`${workspace}/data`, LARGE_BYTES + 1))).toEqual([]);
});

test("nothing of the user's repository changes, and none of its programs run", async () => {
  const files = { '.gitattributes': '* text eol=lf filter=spy diff=spy merge=spy ident\n', 'a.txt': 'one\r\n$Id$\r\n' };
  const { workspace, home, writer } = await project(files, {
    env: { GIT_DIR: '/nowhere', GIT_INDEX_FILE: '/nowhere' },
  });
  const spy = `${home}/spy`;
  fs.writeFileSync(spy, `#!/bin/sh\ntouch ${home}/ran\n`, { mode: 0o755 });
  const settings = ['core.fsmonitor', 'filter.spy.clean', 'filter.spy.smudge', 'diff.spy.textconv', 'diff.external'];
  for (const key of settings) git(workspace, 'config', key, spy);
  git(workspace, 'config', 'core.autocrlf', 'true');
  fs.copyFileSync(`${workspace}/.git/config`, `${home}/.gitconfig`);
  fs.copyFileSync(spy, `${workspace}/.git/hooks/post-index-change`);
  const original = contents(workspace, []);

  const agent = await writer({ 'a.txt': 'two\r\n$Id$\n' });
  expect((await diff(agent.objects, combine(agent.ledger.waiting), 1000)).patch).toContain('+two\r\n');
  await agent.move('apply');
  expect(read(workspace, 'a.txt')).toBe('two\r\n$Id$\n');
  await agent.move('undo');
  expect(contents(workspace, [])).toEqual(original);
  expect(fs.existsSync(`${home}/ran`)).toBe(false);
});

describe('ignore rules', () => {
  test("come from parents' files, info/exclude and the global excludes, and spare tracked files", async () => {
    const files = { '.gitignore': '*.log\n/app/out/\n', 'app/a': '', 'app/node_modules/fixture.js': '' };
    const { top, workspace, home, changesOf } = await project(files, { subfolder: 'app' });
    const names = ['x.log', 'kept.log', 'out/x', 'out/kept', 'a.swp', 'notes', '../outside', 'node_modules/fixture.js'];
    writeFiles(home, { '.gitconfig': '[core]\nexcludesFile = ~/ignored', ignored: '*.swp' });
    writeFiles(top, { '.git/info/exclude': 'notes' });
    writeFiles(workspace, each(names, ''));
    git(workspace, 'add', '-f', 'kept.log', 'out/kept');
    expect(await changesOf(() => writeFiles(workspace, each(names, 'x')))).toEqual([
      'changed app/kept.log',
      'changed app/node_modules/fixture.js',
      'changed app/out/kept',
    ]);

    git(workspace, 'add', '-f', 'x.log');
    expect(await changesOf({ 'app/x.log': 'y' })).toEqual(['changed app/x.log']);
  });

  test('a workspace that its repository ignores is a project of its own', async () => {
    const { workspace, opened } = await project({ '.gitignore': '*', 'play/a': '1' }, { subfolder: 'play' });
    expect([...(await survey(opened, opened.root)).files.paths()]).toEqual(['a']);
    expect(opened.root).toBe(workspace);
  });

  test('an edit to .gitignore neither adds, deletes nor hides files', async () => {
    const files = { '.gitignore': '.env*\ndata/\n', '.env': 'KEY', 'data/big': '1' };
    const { workspace, during, agentWith } = await project(files);
    writeFiles(workspace, { 'notes/a': '1', 'notes/b': '1' });
    const original = contents(workspace);
    const step = await during({ '.gitignore': 'notes/\n', '.env.example': '', 'notes/b': '2', 'notes/new': '' });
    expect(namesOf(step)).toEqual(['added .env.example', 'changed .gitignore', 'changed notes/b', 'added notes/new']);
    await (await agentWith('landed', [step])).move('undo');
    expect(contents(workspace)).toEqual(original);
  });

  test('a folder is not ignored because all that it holds is', async () => {
    const { changesOf } = await project({ '.gitignore': '*.log', 'build/last.log': '' });
    expect(await changesOf({ 'build/release.sh': '' })).toEqual(['added build/release.sh']);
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
    const { workspace, opened } = await project(each(names, ''), { repository: false });
    git(workspace, 'init', '-q');
    const property = fc.asyncProperty(file, file, file, async (outer, inner, other) => {
      writeFiles(workspace, { '.gitignore': outer, 'a/.gitignore': inner, '[id]/.gitignore': other });
      const expected = git(workspace, 'ls-files', '-z', '--others', '--exclude-standard').split('\0').slice(0, -1);
      expect([...(await survey(opened, workspace)).files.paths()].map(toText).sort()).toEqual(expected.sort());
    });
    await fc.assert(property, { seed: 7, numRuns: 80 });
  });

  test('an inner file can bring back a folder', async () => {
    const { changesOf } = await project({ '.gitignore': 'build\n*.o', '[id]/.gitignore': '!build' });
    expect(await changesOf({ '[id]/build/x/a': '', '[id]/build/a.o': '' })).toEqual(['added [id]/build/x/a']);
  });
});

test('files in submodules and nested repositories are ordinary files, under their own ignore rules', async () => {
  const library = commitAll(scratch({ 'a.log': '1', '.gitignore': 'out' }));
  const { workspace, changesOf } = await project({ '.gitignore': '*.log' });
  git(workspace, '-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', library, 'sub');
  writeFiles(workspace, { 'nested/b': '1', 'sub/out': '1' });
  git(`${workspace}/nested`, 'init', '-q');
  expect(await changesOf({ 'sub/a.log': '2', 'sub/b.log': '', 'sub/out': '2', 'nested/b': '2' })).toEqual([
    'changed nested/b',
    'changed sub/a.log',
    'added sub/b.log',
  ]);
});

test('the session root is left out when it lies in the workspace', async () => {
  const { changesOf } = await project({ a: '1' }, { sessionsInside: 'sessions' });
  expect(await changesOf({ 'sessions/record': '', a: '2' })).toEqual(['changed a']);
});

test('an unreadable file fails nothing, and does not count as added once readable', async () => {
  const { workspace, changesOf } = await project({ file: '1' }, { repository: false });
  fs.chmodSync(`${workspace}/file`, 0);
  expect(await changesOf(() => fs.chmodSync(`${workspace}/file`, 0o644))).toEqual([]);
  expect(await changesOf({ file: '2' })).toEqual(['changed file']);
});

test("an agent's changes outlive the repository whose objects its snapshots borrowed", async () => {
  const { workspace, store, during, agentWith } = await project({ ...manyFiles(30), big: Buffer.alloc(9 << 20, 1) });
  git(workspace, 'gc', '-q');
  store.borrow([`${workspace}/.git/objects`]);
  const original = contents(workspace);
  const agent = await agentWith('landed', [await during(() => git(workspace, 'rm', '-qr', '.'))]);
  for (const folder of [`${workspace}/.git`, store.folder]) fs.rmSync(folder, { recursive: true });
  expect((await agent.move('undo')).files).toHaveLength(31);
  expect(contents(workspace)).toEqual(original);
});

test('a workspace that has gone does not read as every file deleted', async () => {
  const { workspace, during } = await project({ a: '1' });
  await expect(during(() => fs.rmSync(workspace, { recursive: true }))).rejects.toThrow(/moved or deleted/);
});
