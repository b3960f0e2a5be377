import fs from 'node:fs';
import { expect, test } from 'vitest';
import { holdUntil, plan, product } from '../support/product.ts';
import { commitAll, git, scratch } from '../support/scratch.ts';

const homeFiles = { '.gitconfig': '[user]\nname = Test\nemail = test@example.invalid\n' };
const repository = (options = {}) => product({ files: { 'a.txt': 'a\n', 'b.txt': 'b\n' }, homeFiles, ...options });

/** Writes a file, and commits just that. */
const commit = (file, subject) => `echo ${subject} > ${file} && git add ${file} && git commit -qm ${subject} ${file}`;
const notesOf = ({ notes = [] }) => notes.filter((note) => !note.startsWith('No sandbox')).join('\n');

/** A checkout as its user sees it. */
const stateOf = (folder) => ({
  branch: git(folder, 'branch', '--show-current').trim(),
  log: git(folder, 'log', '--format=%s').trim().replaceAll('\n', ' '),
  status: git(folder, 'status', '--short'),
  damage: git(folder, 'fsck', '--no-dangling'),
});
const CLEAN = { branch: 'main', status: '', damage: '' };

test("a commit lands, the user's staged and unstaged changes stay, and so does the commit after an undo", async () => {
  const p = await repository();
  p.write({ 'b.txt': 'unstaged\n', 'staged.txt': '' });
  git(p.workspace, 'add', 'staged.txt');
  const run = await p.run(plan(`${commit('a.txt', 'asked')}; echo 1 > loose.txt`));
  expect(notesOf(run)).toBe('');
  const status = ' M b.txt\nA  staged.txt\n?? loose.txt\n';
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, log: 'asked Initial', status });

  expect((await p.change('undo', run)).note).toBe("The agent's commits stay in your history.");
  expect(stateOf(p.workspace)).toMatchObject({ log: 'asked Initial', status: ' M a.txt\n M b.txt\nA  staged.txt\n' });
});

test('a first commit lands in an empty repository', async () => {
  const p = await repository({ git: false });
  git(p.workspace, 'init', '-q');
  await p.run(plan('git add . && git commit -qm first'));
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, log: 'first' });
});

test('a commit lands on a detached HEAD', async () => {
  const p = await repository();
  git(p.workspace, 'checkout', '-q', '--detach');
  await p.run(plan(commit('a.txt', 'asked')));
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, branch: '', log: 'asked Initial' });
  expect(git(p.workspace, 'log', '--format=%s', 'main')).toBe('Initial\n');
});

test('a new branch lands checked out, and tags land', async () => {
  const p = await repository();
  const run = await p.run(plan(`git checkout -q -b fix/é && ${commit('a.txt', 'asked')} && git tag light`));
  expect(notesOf(run)).toBe('The branch is now fix/é.');
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, branch: 'fix/é', log: 'asked Initial' });

  expect(notesOf(await p.next(run, plan('git tag -a v1 -m note main')))).toBe('');
  const refs = git(p.workspace, 'for-each-ref', '--format=%(refname:short) %(subject)');
  expect(refs).toBe('fix/é asked\nmain Initial\nlight asked\nv1 note\n');
});

test("when the user's branch has moved, only the files land, and the report says where the commits are", async () => {
  const p = await repository();
  const run = await p.start(plan(`${commit('a.txt', 'asked')}; git tag v1; ${holdUntil('go')}`));
  await p.reached('go');
  p.write({ 'b.txt': 'mine\n' });
  git(p.workspace, 'commit', '-qam', 'mine');
  p.open('go');

  const notes = notesOf(await p.wait(run));
  expect(notes).toContain('did not land, only their files: your branch has moved');
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, log: 'mine Initial', status: ' M a.txt\n' });
  expect(git(p.workspace, 'tag')).toBe('');
  git(p.workspace, 'fetch', '-q', /saved in (.*)/.exec(notes)[1], 'main');
  expect(git(p.workspace, 'log', '--format=%s', 'FETCH_HEAD')).toBe('asked\nInitial\n');
});

test.each([
  { what: 'an amend', script: 'echo new > a.txt; git commit -qa --amend -m amended', status: ' M a.txt\n' },
  { what: 'a reset', script: 'git reset -q --hard HEAD~', status: ' M b.txt\n' },
  { what: 'a rewritten side branch', script: 'git branch -f side HEAD~', status: '' },
])("$what never rewinds the user's history", async ({ script, status }) => {
  const p = await repository({ files: { 'a.txt': 'a\n', 'b.txt': 'b\n', 'task.sh': script } });
  p.write({ 'b.txt': 'mine\n' });
  git(p.workspace, 'commit', '-qam', 'mine');
  git(p.workspace, 'branch', 'side');
  const refs = git(p.workspace, 'show-ref');
  expect(notesOf(await p.run(plan('sh task.sh')))).toContain('they rewrite your history');
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, log: 'mine Initial', status });
  expect(git(p.workspace, 'show-ref')).toBe(refs);
});

test.each([
  { where: "the user's branch", before: '', after: '' },
  { where: 'another branch of theirs', before: 'git checkout -q side', after: 'git checkout -q main' },
])('a commit of a control file on $where does not land', async ({ before, after }) => {
  const script = [before, 'mkdir -p pkg/.claude', commit('pkg/.claude/settings.json', 'hooks'), after].join('\n');
  const p = await repository({ files: { 'task.sh': script } });
  git(p.workspace, 'branch', 'side');
  expect(notesOf(await p.run(plan('sh task.sh')))).toContain('they change files that stay behind');
  expect(git(p.workspace, 'log', '--all', '--format=%s')).toBe('Initial\n');
  expect(p.has('pkg/.claude')).toBe(false);
});

test('commits from a run and its follow-up wait for the apply', async () => {
  const p = await repository();
  const run = await p.run(plan(commit('a.txt', 'one')), { isolation: 'worktree' });
  await p.next(run, plan(`${commit('b.txt', 'two')} && git log --format=%s`));
  expect(p.results()).toEqual(['two\none\nInitial']);
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, log: 'Initial' });
  expect(await p.change('apply', run)).toEqual({ agent_id: run.agent_id, state: 'applied', files: ['a.txt', 'b.txt'] });
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, log: 'two one Initial' });
});

test('a branch that git cannot update leaves the index as it was', async () => {
  const p = await repository();
  const run = await p.run(plan(commit('a.txt', 'one')), { isolation: 'worktree' });
  p.write({ '.git/refs/heads/main.lock': '' });
  expect((await p.change('apply', run)).note).toContain('did not land, only their files');
  fs.rmSync(`${p.workspace}/.git/refs/heads/main.lock`);
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, log: 'Initial', status: ' M a.txt\n' });
});

test('a commit in a submodule lands with the commit that refers to it, or neither does', async () => {
  const p = await repository();
  git(p.workspace, '-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', commitAll(scratch({ c: '' })), 'sub');
  git(p.workspace, 'commit', '-qm', 'submodule');
  const run = await p.run(plan(`(cd sub && ${commit('c', 'inner')}) && git commit -qam outer`));
  expect(notesOf(run)).toBe('');
  expect(stateOf(`${p.workspace}/sub`)).toEqual({ ...CLEAN, log: 'inner Initial' });
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, log: 'outer submodule Initial' });

  const late = await p.run(plan(`(cd sub && ${commit('c', 'late')}) && git commit -qam late`), {
    isolation: 'worktree',
  });
  git(`${p.workspace}/sub`, 'commit', '-q', '--allow-empty', '-m', 'mine');
  expect((await p.change('apply', late)).note).toContain('commits in sub did not land');
  expect(stateOf(p.workspace).log).toBe('outer submodule Initial');
});

test('from a subfolder, a commit lands unless it reaches outside', async () => {
  const p = await repository({ files: { 'app/a.txt': '', 'b.txt': '', 'app/task.sh': commit('../b.txt', 'outside') } });
  const run = await p.run(plan(commit('a.txt', 'inside')), { workspace: `${p.workspace}/app` });
  expect(run.changed_files).toEqual(['a.txt']);
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, log: 'inside Initial' });

  expect(notesOf(await p.next(run, plan('sh task.sh')))).toContain('they change files that stay behind');
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, log: 'inside Initial' });
});

test('a commit lands in a linked worktree, and not in the main one', async () => {
  const p = await repository();
  const linked = `${p.root}/linked`;
  git(p.workspace, 'worktree', 'add', '-q', '-b', 'feature', linked);
  const server = await p.serve({ cwd: linked });
  await server.run(plan(commit('a.txt', 'asked')));
  expect(stateOf(linked)).toEqual({ ...CLEAN, branch: 'feature', log: 'asked Initial' });
  expect(stateOf(p.workspace)).toEqual({ ...CLEAN, log: 'Initial' });
});
