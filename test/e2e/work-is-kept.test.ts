import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { hasSandbox, holdUntil, obedient, plan, product } from '../support/product.ts';
import { scratch } from '../support/scratch.ts';

/** A product whose model, before its second reply, lets `meddle` act while no command is running. */
async function meddled(meddle, options = {}) {
  const script = (request) => {
    if (request.step === 1) meddle(p);
    return obedient(request);
  };
  const p = await product({ ...options, script });
  return p;
}

test.each(['auto', 'none'])(
  "a command that leaves something in the background does not make the user's later edits the agent's (isolation %s)",
  async (isolation) => {
    const p = await meddled(({ write }) => write({ 'mine.txt': 'mine' }));
    const run = await p.run(plan('echo "Q&A" > a.txt; sleep 60 &'), { isolation });
    expect(await p.change('undo', run)).toMatchObject({ state: 'undone', files: ['a.txt'] });
    expect(p.has('mine.txt')).toBe(true);
  },
);

test('in place, apply takes an undo back, with the edit that the user made while a command ran', async () => {
  const p = await product();
  const run = await p.start(plan(holdUntil('go')), { isolation: 'none' });
  await p.reached('go');
  p.write({ mine: 'mine' });
  p.open('go');
  await p.wait(run);
  expect((await p.change('undo', run)).state).toBe('undone');
  expect(p.has('mine')).toBe(false);
  expect((await p.change('apply', run)).state).toBe('applied');
  expect(p.text('mine')).toBe('mine');
  expect((await p.change('undo', run)).state).toBe('undone');
  expect(p.has('mine')).toBe(false);
});

test.each(['auto', 'none', 'worktree'])(
  'what a formatter in the verification rewrites is applied and undone (isolation %s)',
  async (isolation) => {
    const p = await product({ files: { 'a.txt': 'old\n' } });
    const run = await p.run(plan('echo new > a.txt'), { isolation, verification: "perl -pi -e '$_ = uc' a.txt" });
    await p.change('apply', run);
    expect(p.text('a.txt')).toBe('NEW\n');
    expect((await p.change('undo', run)).state).toBe('undone');
    expect(p.text('a.txt')).toBe('old\n');
  },
);

test('build output that an agent makes in a worktree is named, and outlasts the apply', async () => {
  const p = await product({ files: { '.gitignore': 'dist\nreports\n' } });
  const task = plan('mkdir dist reports && echo built > dist/a.js && echo found > reports/a.md');
  const run = await p.run(task, { isolation: 'worktree' });
  expect(run.notes.at(-1)).toMatch(/stay behind: dist /);
  expect(run.next).toContain('glm_changes');
  const { note } = await p.change('apply', run);
  expect(readFileSync(path.join(note.match(/saved in (.*)$/)[1], 'dist/a.js'), 'utf8')).toBe('built\n');
  expect(p.has('dist')).toBe(false);
  expect(p.text('reports/a.md')).toBe('found\n');
});

test('a worktree without work is not stale in a follow-up', async () => {
  const p = await product({ files: { 'a.txt': 'old' } });
  const run = await p.run('Look.', { isolation: 'worktree' });
  p.write({ 'a.txt': 'new' });
  await p.next(run, plan('cat a.txt'));
  expect(p.results()).toEqual(['new']);
});

describe('with a subfolder as the workspace', () => {
  const setting = {
    files: { 'app/both.sh': 'echo x > own; echo x > ../shared', shared: '' },
    env: { GSA_REPAIR_ROUNDS: '0' },
  };
  const task = plan('sh both.sh; git add own');
  const args = { workspace: 'app', verification: 'test -s ../shared' };

  test.skipIf(!hasSandbox)('in place, only the subfolder is writable', async () => {
    const p = await product(setting);
    const run = await p.run(task, { ...args, isolation: 'none' });
    expect(run).toMatchObject({ state: 'completed_unverified', changed_files: ['own'] });
    expect(p.results()[0]).toMatch(/^[^\n]*(Read-only|not permitted)[^\n]*$/);
  });

  test('what a copy has outside it is named, and neither lands nor helps the verification', async () => {
    const p = await product(setting);
    const run = await p.run(task, args);
    expect(run).toMatchObject({ state: 'completed_unverified', changed_files: ['own'] });
    expect(run.notes.at(-1)).toContain('stay behind: ../shared');
    expect(p.text('shared')).toBe('');
    expect(p.text('app/own')).toBe('x\n');
  });
});

const moveAway = ({ workspace }) => renameSync(workspace, `${workspace}-moved`);

test('work in a copy is kept while the workspace is away, and applies once it is back', async () => {
  const p = await meddled(moveAway, { files: { kept: '' } });
  const run = await p.run(plan('touch made'));
  expect(run).toMatchObject({ state: 'failed', error: expect.stringMatching(/moved or deleted/) });
  expect(p.has('.')).toBe(false);

  renameSync(`${p.workspace}-moved`, p.workspace);
  await p.change('apply', run);
  expect(readdirSync(p.workspace)).toEqual(['.git', 'kept', 'made']);
});

test('in place, a workspace that is moved during a command fails the run, and its changes are read once it is back', async () => {
  const p = await product({ files: { kept: '' } });
  const started = await p.start(plan(`touch made; ${holdUntil('go')}`), { isolation: 'none' });
  await p.reached('go');
  moveAway(p);
  p.open('go');
  const run = await p.wait(started);
  expect(run).toMatchObject({ state: 'failed', error: expect.stringMatching(/moved or deleted/) });
  await expect(p.change('undo', run)).rejects.toThrow(/could not be recorded/);

  renameSync(`${p.workspace}-moved`, p.workspace);
  expect((await p.wait(run)).changed_files).toEqual(['made']);
});

test.each(['auto', 'none'])(
  "the parent's approval of a tool stays where it is, also when it comes during a command (isolation %s)",
  async (isolation) => {
    const p = await product();
    const run = await p.start(plan(holdUntil('go')), { isolation });
    await p.reached('go');
    p.write({ '.claude/settings.local.json': '{"permissions":{"allow":["mcp__glm__glm_await"]}}' });
    p.open('go');
    expect((await p.wait(run)).state).toBe('completed');
    expect(p.has('.claude/settings.local.json')).toBe(true);
  },
);

test('work in a worktree survives a disk that fills up', async ({ skip }) => {
  const disk = path.join(scratch(), 'disk');
  mkdirSync(disk);
  skip(
    spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=8m', 'tmpfs', disk]).status !== 0,
    'needs the right to mount a small disk',
  );
  onTestFinished(() => void execFileSync('umount', ['-l', disk]));
  const filler = path.join(disk, 'filler');
  const fill = ({ requests }) =>
    requests.length === 2 && expect(() => writeFileSync(filler, Buffer.alloc(9e6))).toThrow(/ENOSPC/);
  const p = await meddled(fill, { env: { GSA_SESSION_ROOT: path.join(disk, 'sessions') } });

  const run = await p.run(plan('echo 1 > first'), { isolation: 'worktree' });
  expect(run).toMatchObject({ state: 'failed', error: expect.stringMatching(/disk is full/) });
  await expect(p.change('apply', run)).rejects.toThrow(/Free some disk space/);

  rmSync(filler);
  expect((await p.next(run, plan('echo 2 > second'))).state).toBe('completed');
  expect((await p.change('apply', run)).files).toEqual(['first', 'second']);
});
