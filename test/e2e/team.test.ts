import { readdirSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { holdUntil, obedient, plan, product, say } from '../support/product.ts';
import { git } from '../support/scratch.ts';

const LINES = 'one\ntwo\nthree\nfour\nfive\nsix\nseven\n';
const replace = (from, to) => plan(`perl -pi -e 's/${from}/${to}/' a.txt`);

test('three writers on a dirty tree: two apply, one conflicts, and nothing is lost', async () => {
  const p = await product({
    files: { 'a.txt': LINES, '.gitignore': 'node_modules\n', 'node_modules/dep/index.js': '' },
  });
  p.write({ 'a.txt': LINES.replace('four', 'mine'), 'untracked.txt': 'mine' });
  const userState = () =>
    ['status --porcelain', 'for-each-ref', 'stash list', 'worktree list'].map((args) =>
      git(p.workspace, ...args.split(' ')),
    );
  const before = userState();
  const verification = `grep -q mine a.txt untracked.txt && node -e "require('dep')"`;
  const tasks = [replace('one', 'first'), replace('seven', 'last'), replace('one', 'rival')].map((task, index) => ({
    task,
    verification,
    name: `w${index}`,
  }));

  const { runs, next } = await p.call('glm_delegate_parallel', { tasks, wait_seconds: 50 });
  expect(runs).toMatchObject(
    tasks.map(({ name }) => ({
      name,
      state: 'completed',
      changed_files: ['a.txt'],
    })),
  );
  expect(next).toContain('glm_changes');
  expect(p.text('a.txt')).toEqual(LINES.replace('four', 'mine'));
  expect(userState()).toEqual(before);

  const { changes } = await p.call('glm_changes', { action: 'apply', agent_ids: runs.map(({ agent_id }) => agent_id) });
  expect(changes).toMatchObject([
    { state: 'applied', files: ['a.txt'] },
    { state: 'applied' },
    { state: 'conflict', conflicts: ['a.txt'] },
  ]);
  expect(p.text('a.txt')).toBe('first\ntwo\nthree\nmine\nfive\nsix\nlast\n');
  expect(await p.change('diff', runs[2])).toMatchObject({
    state: 'unapplied',
    files: ['changed a.txt +1 -1'],
    patch: expect.stringContaining('+rival'),
  });
  expect((await p.call('glm_list')).agents.filter(({ changes }) => changes === 'waiting')).toMatchObject([
    { name: 'w2' },
  ]);

  expect((await p.change('undo', runs[0])).state).toBe('undone');
  expect((await p.change('apply', runs[2])).state).toBe('applied');
  expect(p.text('a.txt')).toBe('rival\ntwo\nthree\nmine\nfive\nsix\nlast\n');
  expect(userState()).toEqual(before);
});

test('auto lands beside another writer, also of another server', async () => {
  const p = await product({ files: { 'sub/a': '' } });
  const other = await p.serve();
  const first = await p.start(plan(`touch first; ${holdUntil('go')}`));
  await p.reached('go');
  expect(await other.run(plan('touch second'), { workspace: 'sub' })).toMatchObject({
    state: 'completed',
    changed_files: ['second'],
  });
  expect(p.has('sub/second')).toBe(true);
  expect(p.has('first')).toBe(false);

  p.open('go');
  expect(await other.wait(first)).toMatchObject({ state: 'completed', changed_files: ['first'] });
  expect(p.has('sub/second')).toBe(true);
  expect(p.has('first')).toBe(true);
});

test('an apply is refused while an agent writes in place, also one of another server', async () => {
  const p = await product({ files: { 'sub/a': '' } });
  const other = await p.serve();
  const first = await p.start(plan(holdUntil('go')), { isolation: 'none' });
  await p.reached('go');

  const second = await other.run(plan('touch second'), { workspace: 'sub', isolation: 'worktree' });
  expect(second.state).toBe('completed');
  expect(second.changed_files).toEqual(['second']);
  expect(p.has('sub/second')).toBe(false);
  expect((await other.run('Look.', { profile: 'reviewer' })).next).toBeUndefined();
  await expect(other.change('apply', second)).rejects.toThrow(`Agent ${first.agent_id} is writing`);
  await expect(other.next(first, 'Mine now.')).rejects.toThrow(/busy in another server/);

  p.open('go');
  expect((await other.wait(first)).state).toBe('completed');
  expect((await other.change('apply', second)).state).toBe('applied');
  expect(p.has('sub/second')).toBe(true);
});

test.each([true, false])(
  'an agent keeps its worktree until it is applied, and its later work lands by itself (git: %s)',
  async (isGit) => {
    const p = await product({ git: isGit });
    const task = { task: plan('echo 1 > a', say('Made the heron.')), verification: 'test -f a' };
    const [run] = (await p.call('glm_delegate_parallel', { tasks: [task], wait_seconds: 50 })).runs;
    await p.next(run, plan('echo 2 >> a'));
    expect(p.has('a')).toBe(false);
    await expect(p.change('undo', run)).rejects.toThrow(/never applied.*discard/);
    await p.change('apply', run);

    expect((await p.next(run, plan('echo 3 >> a'))).state).toBe('completed');
    expect(p.text('a')).toBe('1\n2\n3\n');
    expect(JSON.stringify(p.requests.at(-1).body.messages.filter(({ role }) => role === 'assistant'))).toContain(
      'heron',
    );
    expect((await p.change('undo', run)).state).toBe('undone');
    expect(p.has('a')).toBe(false);
    expect((await p.change('undo', run)).state).toBe('unchanged');
  },
);

test('discard drops a worktree, and a follow-up starts from the workspace again', async () => {
  const p = await product();
  const run = await p.run(plan('touch a'), { isolation: 'worktree' });
  expect((await p.change('discard', run)).state).toBe('discarded');
  expect((await p.change('apply', run)).state).toBe('unchanged');
  await expect.poll(() => readdirSync(path.join(p.sessionRoot, 'trash'))).toEqual([]);
  await p.next(run, plan('touch b'));
  expect((await p.change('apply', run)).files).toEqual(['b']);
});

test.each(['auto', 'none'])(
  "undo keeps the user's edits from before, during and after the run, and refuses an overlap (isolation %s)",
  async (isolation) => {
    const p = await product({
      files: { 'a.txt': LINES, 'b.txt': 'b' },
      script: (request) => {
        if (request.step === 1) p.write({ 'b.txt': 'during' });
        return obedient(request);
      },
    });
    p.write({ 'a.txt': LINES.replace('four', 'before') });
    const run = await p.run(replace('one', 'agent'), { isolation });
    const edited = p.text('a.txt');

    p.write({ 'a.txt': edited.replace('agent', 'overlap') });
    expect(await p.change('undo', run)).toMatchObject({ state: 'conflict', conflicts: ['a.txt'] });
    p.write({ 'a.txt': edited.replace('seven', 'after') });
    expect(await p.change('undo', run)).toMatchObject({ state: 'undone', files: ['a.txt'] });
    expect(p.text('a.txt')).toEqual(LINES.replace('four', 'before').replace('seven', 'after'));
    expect(p.text('b.txt')).toBe('during');
  },
);

test('one failure in a fan-out costs the others nothing, and the reports share a budget', async () => {
  const wordy = plan(say('word '.repeat(1500)));
  const p = await product({
    script: (request, response) =>
      request.prompt.includes('doomed') ? void response.writeHead(400).end('{}') : obedient(request),
  });
  const tasks = [
    { task: 'doomed', verification: 'true' },
    { task: 'refused', verification: 'sudo true' },
    ...Array.from({ length: 6 }, () => ({ task: wordy, verification: 'true' })),
  ];
  const { text } = await p.raw('glm_delegate_parallel', { tasks, profile: 'researcher', wait_seconds: 50 });
  expect(JSON.parse(text).runs).toMatchObject([
    { state: 'failed', finish_reason: 'provider' },
    { state: 'failed', error: expect.stringMatching(/^Not started: The guard refuses/) },
    ...Array(6).fill({ state: 'completed', result: expect.stringMatching(/^word .*\[cut/) }),
  ]);
  expect(text.length).toBeLessThanOrEqual(24_000);
});

test('until any returns with the first run that finishes', async () => {
  const p = await product();
  const tasks = [plan('sleep 60'), 'Quick.'].map((task) => ({ task, verification: 'true' }));
  const { runs } = await p.call('glm_delegate_parallel', { tasks });
  const waited = await p.call('glm_await', { run_ids: runs.map(({ run_id }) => run_id), until: 'any' });
  expect(waited.runs.map(({ state }) => state)).toEqual(['working', 'completed']);
});
