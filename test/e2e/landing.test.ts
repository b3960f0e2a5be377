import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { bash } from '../../src/scripted/model.ts';
import { contents, lines } from '../changes/support.ts';
import { hasProc, holdUntil, plan, product, world } from '../support/product.ts';
import { git, scratch } from '../support/scratch.ts';

const MB = 2 ** 20;
const replace = (line, text) => `sed -i.bak 's/^line ${line}$/${text}/' a.txt && rm a.txt.bak`;
const megabytesIn = (folder) => Number.parseInt(spawnSync('du', ['-sm', folder], { encoding: 'utf8' }).stdout, 10);

describe('auto', () => {
  test('lands merged with what the user saved during a command, and undo keeps that', async () => {
    const p = await product({ files: { 'a.txt': lines(), 'mine.txt': 'old' } });
    const run = await p.start(plan(`${replace(1, 'agent')}; echo new > new.txt; ${holdUntil('go')}`));
    await p.reached('go');
    expect(p.text('a.txt')).toBe(lines());
    p.write({ 'a.txt': lines({ 15: 'user' }), 'mine.txt': 'new', 'NOTES.md': 'notes' });
    const users = contents(p.workspace);
    p.open('go');

    expect(await p.wait(run)).toMatchObject({ state: 'completed', changed_files: ['a.txt', 'new.txt'] });
    expect(p.text('a.txt')).toBe(lines({ 1: 'agent', 15: 'user' }));
    expect(await p.change('undo', run)).toMatchObject({ state: 'undone', files: ['a.txt', 'new.txt'] });
    expect(contents(p.workspace)).toEqual(users);
  });

  test('a conflict lands nothing, and the work applies once it is resolved', async () => {
    const p = await product({ files: { 'a.txt': lines() } });
    const run = await p.start(plan(`${replace(1, 'agent')}; echo new > new.txt; ${holdUntil('go')}`));
    await p.reached('go');
    p.write({ 'a.txt': lines({ 1: 'user' }) });
    const users = contents(p.workspace);
    p.open('go');

    expect(await p.wait(run)).toMatchObject({ conflicts: ['a.txt'], next: expect.stringContaining('Nothing landed') });
    expect(await p.change('apply', run)).toMatchObject({ state: 'conflict', conflicts: ['a.txt'] });
    expect(contents(p.workspace)).toEqual(users);
    expect(await p.change('diff', run)).toMatchObject({ state: 'unapplied', patch: expect.stringContaining('+agent') });

    p.write({ 'a.txt': lines({ 9: 'user' }) });
    expect(await p.change('apply', run)).toMatchObject({ state: 'applied', files: ['a.txt', 'new.txt'] });
    expect(p.text('a.txt')).toBe(lines({ 1: 'agent', 9: 'user' }));
    expect(await p.wait(run)).not.toHaveProperty('conflicts');
  });

  test('a failed run and a cancelled one land what they did', async () => {
    const p = await product({ env: { GSA_MAX_STEPS: '1' } });
    const failed = await p.run(plan('echo 1 > failed.txt', 'true'));
    expect(failed).toMatchObject({ state: 'failed', finish_reason: 'max_steps', changed_files: ['failed.txt'] });
    expect(p.text('failed.txt')).toBe('1\n');

    const run = await p.start(plan(`echo 2 > cancelled.txt; ${holdUntil('never')}`));
    await p.reached('never');
    await p.call('glm_cancel', { agent_id: run.agent_id });
    expect(await p.wait(run)).toMatchObject({ state: 'cancelled', changed_files: ['cancelled.txt'] });
    expect(p.text('cancelled.txt')).toBe('2\n');
  });

  test('a changed lockfile gives the install command on landing, undo and apply', async () => {
    const p = await product({ files: { 'package-lock.json': '{}', 'py/uv.lock': '' } });
    const next = 'A lockfile changed. Run: npm install && (cd py && uv sync)';
    const run = await p.run(plan('echo [] > package-lock.json; echo 1 > py/uv.lock'));
    expect(run).toMatchObject({ state: 'completed', next });
    expect(await p.change('undo', run)).toMatchObject({ state: 'undone', next });
    expect(await p.change('apply', run)).toMatchObject({ state: 'applied', next });
  });
});

describe('none', () => {
  test("the user's edit, moved folder and deletion between calls stay theirs", async () => {
    const commands = [replace(1, 'first'), replace(18, 'second')];
    const p = await product({
      files: { 'a.txt': lines(), 'dir/b.txt': 'b', 'gone.txt': 'gone' },
      script({ step }) {
        if (step === 1) {
          p.write({ 'a.txt': p.text('a.txt').replace('line 9', 'user') });
          fs.renameSync(`${p.workspace}/dir`, `${p.workspace}/moved`);
          fs.rmSync(`${p.workspace}/gone.txt`);
        }
        return commands[step] ? bash(commands[step]) : 'Done.';
      },
    });
    const run = await p.run('go', { isolation: 'none' });
    expect(run).toMatchObject({ state: 'completed', changed_files: ['a.txt'] });
    expect(p.text('a.txt')).toBe(lines({ 1: 'first', 9: 'user', 18: 'second' }));

    expect(await p.change('undo', run)).toMatchObject({ state: 'undone', files: ['a.txt'] });
    expect(p.text('a.txt')).toBe(lines({ 9: 'user' }));
    expect(git(p.workspace, 'status', '--short')).toBe(' M a.txt\n D dir/b.txt\n D gone.txt\n?? moved/\n');
  });

  test('undo does not delete an ignored file that the agent moved', async () => {
    const p = await product({ files: { '.gitignore': '*.db', 'src/a.js': 'a', 'src/dev.db': 'rows' } });
    const run = await p.run(plan('mv src lib; echo b > lib/b.js'), { isolation: 'none' });
    expect(run.notes).toContainEqual(expect.stringContaining('Ignored files were moved'));
    expect(await p.change('undo', run)).toMatchObject({ files: ['lib/a.js', 'lib/b.js', 'src/a.js'] });
    expect(p.text('lib/dev.db')).toBe('rows');
  });
});

describe('a move that is cut off', () => {
  const names = ['a.txt', 'b.txt', 'c.txt', 'd.txt'];
  const texts = (p) => names.map((name) => p.text(name)).join(' ');
  const NODE_OPTIONS = `--import ${new URL('../fixtures/signal-midway.js', import.meta.url)}`;
  const atSecondFile = (p, signal) => ({ NODE_OPTIONS, MIDWAY_FILE: `${p.workspace}/b.txt`, MIDWAY_SIGNAL: signal });
  const rewrite = plan(`for f in ${names.join(' ')}; do printf new > $f; done`);
  const files = Object.fromEntries(names.map((name) => [name, 'old']));

  const cutOff = (p, action, { agent_id }, signal) =>
    p.gsa(['changes', action, agent_id], { env: p.environment(atSecondFile(p, signal)) });

  test('by SIGKILL is finished by a retry, and then undone whole', async () => {
    const p = await product({ files });
    const original = contents(p.workspace);
    const run = await p.run(rewrite, { isolation: 'worktree' });
    await cutOff(p, 'apply', run, 'SIGKILL');
    expect(texts(p)).toBe('new new old old');
    expect(await p.change('apply', run)).toMatchObject({ state: 'applied', files: names });
    expect(texts(p)).toBe('new new new new');

    await cutOff(p, 'undo', run, 'SIGKILL');
    expect(texts(p)).toBe('new old old old');
    expect(await p.change('undo', run)).toMatchObject({ state: 'undone', files: names });
    expect(contents(p.workspace)).toEqual(original);
  });

  test('by Ctrl-C is finished by a retry, and then undone whole', async () => {
    const p = await product({ files });
    const original = contents(p.workspace);
    const run = await p.run(rewrite, { isolation: 'worktree' });
    expect(await cutOff(p, 'apply', run, 'SIGINT')).toMatchObject({ failed: true });
    expect(texts(p)).toMatch(/^new new/);
    expect((await p.change('apply', run)).state).toMatch(/applied|in_workspace/);
    expect(texts(p)).toBe('new new new new');

    expect(await cutOff(p, 'undo', run, 'SIGINT')).toMatchObject({ failed: true });
    expect(texts(p)).toMatch(/old old old$/);
    expect((await p.change('undo', run)).state).toMatch(/undone|unchanged/);
    expect(contents(p.workspace)).toEqual(original);
  });

  test('is taken back by a discard, and finished by a follow-up', async () => {
    const p = await product({ files });
    const original = contents(p.workspace);
    const run = await p.run(rewrite, { isolation: 'worktree' });
    await cutOff(p, 'apply', run, 'SIGKILL');
    expect(await p.change('discard', run)).toMatchObject({ state: 'discarded' });
    expect(contents(p.workspace)).toEqual(original);

    await p.next(run, rewrite);
    await cutOff(p, 'apply', run, 'SIGKILL');
    expect(texts(p)).toBe('new new old old');
    await p.next(run, plan('printf later > a.txt; printf later > d.txt'));
    expect(await p.change('apply', run)).toMatchObject({ state: 'applied', files: ['a.txt', 'd.txt'] });
    expect(texts(p)).toBe('later new new later');
    await p.change('undo', run);
    expect(contents(p.workspace)).toEqual(original);
  });

  test('as a run lands is finished without being asked', async () => {
    const p = await world({ files });
    const dying = await p.serve({ env: atSecondFile(p, 'SIGKILL') });
    const run = await dying.start(rewrite);
    await expect(dying.wait(run)).rejects.toThrow(/closed/i);
    const server = await p.serve();
    expect(await server.wait(run)).toMatchObject({ changed_files: names });
    expect(texts(p)).toBe('new new new new');
    expect(await server.change('undo', run)).toMatchObject({ state: 'undone', files: names });
    expect(texts(p)).toBe('old old old old');
  });
});

describe('size', () => {
  test.each(['auto', 'none'])('with %s, a new file over 100 MB arrives without being stored', async (isolation) => {
    const p = await product();
    const run = await p.run(plan('mkdir data; dd if=/dev/null of=data/big.bin bs=1048576 seek=101; echo 1 > a.txt'), {
      isolation,
    });
    expect(run).toMatchObject({ state: 'completed', changed_files: ['a.txt', 'data/big.bin'] });
    expect(run.notes).toContain('data/big.bin is too large to store, so undo will leave it.');
    const stored = git(
      `${p.sessionRoot}/agents/${run.agent_id}/changes.git`,
      'cat-file',
      '--batch-all-objects',
      '--batch-check=%(objectsize)',
    );
    expect(stored).toBe('2\n');
    expect(await p.change('undo', run)).toMatchObject({ files: ['a.txt'] });
    expect(fs.statSync(`${p.workspace}/data/big.bin`).size).toBe(101 * MB);
  });

  test.runIf(hasProc)('a diff sums up a 50 MB text file, which the server never holds', async () => {
    const p = await product({ files: { 'make.sh': `yes 'a line of text' | head -c ${50 * MB} > big.txt` } });
    const peak = () => /VmHWM:\s*(\d+)/.exec(fs.readFileSync(`/proc/${p.pid}/status`, 'utf8'))[1] * 1024;
    const run = await p.run(plan('echo 1 > a.txt'));
    const before = peak();
    await p.next(run, plan('sh make.sh'));
    const { files, patch } = await p.change('diff', run);
    expect(files).toEqual(['added a.txt +1 -0', 'added big.txt (50 MB, not shown)']);
    expect(patch.length).toBeLessThan(1000);
    expect(peak() - before).toBeLessThan(40 * MB);
  });
});

describe('freeing room', () => {
  const noise = (name) => plan(`head -c ${6 * MB} /dev/urandom > ${name}`);

  test('discard and prune free all that nothing needs, and keep the rest', async () => {
    const p = await product();
    const landed = await p.run(plan('echo 1 > a.txt'), { isolation: 'worktree' });
    await p.change('apply', landed);
    await p.next(landed, noise('dropped.bin'));
    expect(await p.change('discard', landed)).toMatchObject({ state: 'discarded' });
    expect(megabytesIn(p.sessionRoot)).toBeLessThan(3);
    expect(await p.change('undo', landed)).toMatchObject({ state: 'undone', files: ['a.txt'] });

    const waiting = await p.run(plan('echo 2 > b.txt'), { isolation: 'worktree' });
    await p.run(noise('in-place.bin'), { isolation: 'none' });
    await p.close();
    const { stdout } = await p.gsa(['prune', '--days', '0', '--json']);
    expect(JSON.parse(stdout)).toEqual({ removed: 2, unapplied: [waiting.agent_id] });
    expect(megabytesIn(p.sessionRoot)).toBeLessThan(3);
    await p.gsa(['changes', 'apply', waiting.agent_id]);
    expect(p.text('b.txt')).toBe('2\n');
  });

  test('both work on a full disk', async ({ skip }) => {
    const disk = scratch();
    skip(spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=80m', 'tmpfs', disk]).status !== 0, 'mounting is not allowed');
    onTestFinished(() => void spawnSync('umount', ['-l', disk]));
    const fill = () => expect(() => fs.appendFileSync(`${disk}/filler`, Buffer.alloc(80 * MB))).toThrow(/ENOSPC/);
    const freeMegabytes = () => (fs.statfsSync(disk).bavail * fs.statfsSync(disk).bsize) / MB;

    const p = await product({ env: { GSA_SESSION_ROOT: `${disk}/sessions` } });
    const waiting = await p.run(noise('waiting.bin'), { isolation: 'worktree' });
    const mixed = await p.run(plan('echo 1 > a.txt'), { isolation: 'worktree' });
    await p.change('apply', mixed);
    await p.next(mixed, noise('mixed.bin'));
    await p.run(noise('landed.bin'));
    expect(p.has('landed.bin')).toBe(true);
    await p.close();

    for (const { agent_id } of [waiting, mixed]) {
      fill();
      expect(await p.gsa(['changes', 'discard', agent_id])).toMatchObject({ stderr: '', exitCode: 0 });
      expect(freeMegabytes()).toBeGreaterThan(5);
    }
    expect(await p.gsa(['changes', 'undo', mixed.agent_id])).toMatchObject({ exitCode: 0 });
    expect(p.has('a.txt')).toBe(false);
    fill();
    expect(await p.gsa(['prune', '--days', '0'])).toMatchObject({ stdout: 'Agents removed: 3.' });
    expect(freeMegabytes()).toBeGreaterThan(5);
  });
});
