import { rmSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { bash } from '../../src/scripted/model.ts';
import { holdUntil, obedient, plan, product } from '../support/product.ts';

const IMPORTS = { 'a.js': 'import fs\nimport path\n' };
const MERGED = 'import * as fs\nimport * as path\n';
const RESOLVE = `printf '${MERGED}' > a.js`;
const migrate = (name, more = 'true') => ({
  name,
  task: plan(`perl -pi -e 's/import ${name}/import * as ${name}/' a.js; ${more}`),
  verification: `grep -q 'as ${name}' a.js`,
});
/** Runs `command` when it is told `phrase`, and otherwise follows its plan. */
const when = (phrase, command) => (request) =>
  request.prompt.includes(phrase) ? (request.step === 0 ? bash(command) : 'Mended.') : obedient(request);
const fanOut = (p, tasks, more = {}) =>
  p.call('glm_delegate_parallel', { tasks, apply: true, wait_seconds: 100, ...more });
const awaitAll = (server, runs) =>
  server.call('glm_await', { run_ids: runs.map(({ run_id }) => run_id), wait_seconds: 100 });

test('a follow-up gets its conflicts, and markers never land', async () => {
  const p = await product({ files: { ...IMPORTS, 'logo.bin': '\0old', 'gone.txt': 'old\n' } });
  const { task } = migrate('path', `printf '\\0agent' > logo.bin; echo agent > gone.txt; touch new`);
  const run = await p.run(task, { isolation: 'worktree' });
  p.write({ 'a.js': 'import * as fs\nimport path\n', 'logo.bin': '\0user' });
  rmSync(path.join(p.workspace, 'gone.txt'));

  const halfDone = await p.next(run, plan(`perl -ni -e 'print unless /^[<>]{7}/' a.js`));
  expect(halfDone).toMatchObject({
    state: 'completed_unverified',
    error: expect.stringContaining('markers remain in a.js'),
    notes: [expect.stringContaining('gone.txt, logo.bin could not be merged')],
  });
  expect(p.sent()).toMatch(/conflict markers.*- a\.js.*cannot show.*- gone\.txt.*- logo\.bin.*\+agent/);
  expect(await p.change('apply', run)).toMatchObject({ state: 'conflict', conflicts: ['a.js'] });

  expect((await p.next(run, plan(RESOLVE))).state).toBe('completed');
  expect(await p.change('apply', run)).toMatchObject({ state: 'applied', files: ['a.js', 'new'] });
  expect(p.text('a.js')).toBe(MERGED);
  expect(p.text('logo.bin')).toBe('\0user');
  expect(p.has('gone.txt')).toBe(false);
  await p.change('undo', run);
  expect(p.text('a.js')).toBe('import * as fs\nimport path\n');
});

test('a team resolves its conflict, names what it left out, and is undone as one', async () => {
  const p = await product({ files: IMPORTS, script: when('conflict markers', RESOLVE) });
  const bad = { name: 'bad', task: plan('touch bad'), verification: 'false' };
  const { runs } = await fanOut(p, [migrate('fs', 'touch one'), migrate('path'), bad], { wait_seconds: 0 });
  const { merged } = await awaitAll(await p.serve(), runs);
  expect(merged).toMatchObject({
    state: 'completed',
    verification: { passed: true, before: 'failed' },
    changed_files: ['a.js', 'one'],
    left_out: [`bad (${runs[2].agent_id}): completed_unverified`],
  });
  expect(p.text('a.js')).toBe(MERGED);
  expect(p.has('bad')).toBe(false);
  expect((await p.call('glm_list')).agents.filter(({ changes }) => changes === 'waiting')).toMatchObject([
    { name: 'bad' },
  ]);
  expect((await p.gsa(['wait', runs[0].run_id])).stdout).toContain('merged: completed');

  expect(await p.change('undo', runs[1])).toMatchObject({ state: 'undone', files: ['a.js', 'one'] });
  expect(p.text('a.js')).toBe(IMPORTS['a.js']);
  expect((await p.change('apply', runs[0])).state).toBe('applied');
  const agent_ids = runs.slice(0, 2).map(({ agent_id }) => agent_id);
  const { changes } = await p.call('glm_changes', { action: 'undo', agent_ids });
  expect(changes).toMatchObject([{ state: 'undone' }, { state: 'undone' }]);
  expect(p.has('one')).toBe(false);
});

test('a clean merge of 120 files costs no turn and one short reply', async () => {
  const folders = ['api', 'core', 'web'];
  const names = folders.flatMap((folder) => Array.from({ length: 40 }, (_, n) => `packages/${folder}/module-${n}.js`));
  const p = await product({ files: Object.fromEntries(names.map((name) => [name, 'var a;\n'])) });
  const tasks = folders.map((name) => ({
    name,
    task: plan(`perl -pi -e 's/var/let/' packages/${name}/*.js`),
    verification: `cd packages/${name} && ! grep -r var .`,
  }));
  const { text } = await p.raw('glm_delegate_parallel', { tasks, apply: true, wait_seconds: 100 });
  const { runs, merged } = JSON.parse(text);
  expect(merged).toMatchObject({ state: 'completed', changed_files_count: 120 });
  expect(runs.filter((run) => run.changed_files || run.next)).toEqual([]);
  expect(text.length).toBeLessThanOrEqual(2500);
  expect(p.requests).toHaveLength(6);
  expect(names.filter((name) => p.text(name) !== 'let a;\n')).toEqual([]);
});

const CLASHING = [
  { task: plan('echo old > caller'), verification: 'cmp caller name' },
  { task: plan('echo new > name'), verification: 'grep -q new name' },
];

test('a merged result that fails is repaired', async () => {
  const p = await product({ files: { name: 'old\n' }, script: when('Verification failed with', 'cp name caller') });
  expect((await fanOut(p, CLASHING)).merged).toMatchObject({ state: 'completed', result: 'Mended.' });
  expect(p.text('caller')).toBe('new\n');
});

test.each([
  { by: 'repair', phrase: 'Verification failed with', more: '' },
  { by: 'resolution', phrase: 'conflict markers', more: 'echo $RANDOM$RANDOM > both' },
])('a $by cannot gut a test that a task added', async ({ phrase, more }) => {
  const script = when(phrase, 'echo true > test/new.sh; rm -f both');
  const p = await product({ files: { name: 'old\n' }, script });
  const adds = {
    task: plan(`mkdir test; echo grep -q old name > test/new.sh; ${more}`),
    verification: 'sh test/new.sh',
  };
  const { merged } = await fanOut(p, [adds, { ...CLASHING[1], task: plan(`echo new > name; ${more}`) }]);
  expect(merged).toMatchObject({ state: 'completed_unverified', checks_changed: ['test/new.sh'] });
  expect(p.text('name')).toBe('old\n');
});

test("a task cannot undo another's check, and a merge that fails keeps each agent's work", async () => {
  const p = await product({ files: { name: 'old\n', 'check.sh': 'cmp caller name\n' } });
  const { runs, merged } = await fanOut(p, [
    { ...CLASHING[0], verification: 'sh check.sh' },
    { ...CLASHING[1], task: plan('echo new > name; echo true > check.sh') },
  ]);
  expect(merged).toMatchObject({ state: 'completed_unverified', checks_changed: ['check.sh'] });
  expect(p.has('caller')).toBe(false);
  expect((await p.change('diff', runs[0])).files).toEqual(['added caller +1 -0']);

  expect((await p.next(merged, plan('git checkout check.sh; cp name caller'))).state).toBe('completed');
  expect((await p.change('apply', merged)).files).toEqual(['caller', 'name']);
  expect((await p.change('undo', runs[1])).state).toBe('undone');
});

test.each(['killed', 'cancelled'])('a merge that is %s during a conflict loses no work', async (how) => {
  const p = await product({ files: IMPORTS, script: when('conflict markers', holdUntil('never')) });
  const { runs } = await fanOut(p, [migrate('fs', 'touch one'), migrate('path')], { wait_seconds: 0 });
  const other = await p.serve();
  await p.reached('never');
  if (how === 'killed') process.kill(p.pid, 'SIGKILL');
  else await other.call('glm_cancel', { agent_id: runs[1].agent_id });

  expect((await awaitAll(other, runs)).merged.state).toBe('failed');
  expect(p.text('a.js')).toBe(IMPORTS['a.js']);
  expect((await other.change('diff', runs[0])).files).toEqual(['changed a.js +1 -1', 'added one +0 -0']);
  expect((await other.change('diff', runs[1])).files).toEqual(['changed a.js +1 -1']);
});

test("the wait returns for a permission during the merge, and the user's own conflict is resolved too", async () => {
  const script = (request) =>
    request.prompt.includes('conflict markers')
      ? ([bash('git checkout -- a.js'), bash(RESOLVE)][request.step] ?? 'Resolved.')
      : obedient(request);
  const p = await product({ files: IMPORTS, script });
  const { runs } = await fanOut(p, [migrate('path', holdUntil('go'))], { wait_seconds: 0 });
  await p.reached('go');
  p.write({ 'a.js': 'import * as fs\nimport path\n' });
  p.open('go');
  const { request_id } = (await awaitAll(p, runs)).merged.permission;
  const { merged } = await p.call('glm_respond', { request_id, allow: false, wait_seconds: 100 });
  expect(merged.state).toBe('completed');
  expect(p.text('a.js')).toBe(MERGED);
});
