import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { diff } from '../../src/changes/diff.ts';
import { combine, contentsOf } from '../../src/changes/edits.ts';
import { resume } from '../../src/changes/landing.ts';
import { git, scratch, writeFiles } from '../support/scratch.ts';
import { contents, lines, project, read } from './support.ts';

describe('random edits', () => {
  const odd = process.platform === 'linux' ? ['\xff\xfe', 'A'] : [];
  const name = fc.constantFrom('a', 'b', 'a.b', '-x y', '"\\\n*', ':(top)', '\xc3\xa9', ...odd);
  const location = fc.array(name, { minLength: 1, maxLength: 3 });
  const bytes = fc.oneof(
    fc.constantFrom('', 'x\r\ny\r\n', 'x\ny', '* text eol=crlf'),
    fc.uint8Array({ maxLength: 20 }),
  );
  const kind = fc.constantFrom('write', 'write', 'remove', 'chmod', 'link', 'folder', 'move');
  const edits = fc.array(
    fc.record({ kind, location, other: name, bytes, mode: fc.constantFrom(0o600, 0o664, 0o755) }),
    {
      maxLength: 12,
      size: 'max',
    },
  );

  function perform(root, { kind, location, other, bytes, mode }) {
    const at = (parts) => Buffer.from([root, ...parts].join('/'), 'latin1');
    const stat = (file) => fs.lstatSync(file, { throwIfNoEntry: false });
    const remove = (file) =>
      stat(file) && (stat(file).isDirectory() ? fs.rmSync(file, { recursive: true }) : fs.unlinkSync(file));
    for (let depth = 1; depth < location.length; depth++) {
      const parent = at(location.slice(0, depth));
      if (stat(parent)?.isDirectory()) continue;
      remove(parent);
      fs.mkdirSync(parent);
    }
    const file = at(location);
    if (kind === 'chmod') return stat(file)?.isFile() && fs.chmodSync(file, mode);
    if (kind === 'move') return stat(file) && !stat(at([other])) && fs.renameSync(file, at([other]));
    if (kind !== 'write' || !stat(file)?.isFile()) remove(file);
    if (kind === 'write') fs.writeFileSync(file, bytes);
    if (kind === 'link') fs.symlinkSync(Buffer.from(other, 'latin1'), file);
    if (kind === 'folder') fs.mkdirSync(file);
  }
  const performAll = (root, list) => {
    for (const edit of list) perform(root, edit);
  };

  test('undo restores the tree byte for byte', async () => {
    const property = fc.asyncProperty(edits, fc.array(edits, { minLength: 1, maxLength: 3 }), async (start, runs) => {
      const { workspace, during, agentWith } = await project({}, { repository: false });
      performAll(workspace, start);
      const original = contents(workspace);
      const steps = [];
      for (const run of runs) steps.push(await during((root) => performAll(root, run)));
      expect(await (await agentWith('landed', steps)).move('undo')).toMatchObject({ ok: true });
      expect(contents(workspace)).toEqual(original);
    });
    await fc.assert(property, { seed: 11, numRuns: 25 });
  });

  test('apply reproduces the copy, and can be undone and done again', async () => {
    const property = fc.asyncProperty(edits, edits, async (start, run) => {
      const { workspace, during, agentWith } = await project({}, { repository: false });
      const copy = scratch();
      for (const root of [workspace, copy]) performAll(root, start);
      const original = contents(workspace);
      const agent = await agentWith('waiting', [await during((root) => performAll(root, run), copy)]);
      for (const action of ['apply', 'undo', 'redo']) {
        expect(await agent.move(action)).toMatchObject({ ok: true });
        expect(contents(workspace)).toEqual(action === 'undo' ? original : contents(copy));
      }
    });
    await fc.assert(property, { seed: 12, numRuns: 25 });
  });
});

describe('apply', () => {
  test('three writers on a dirty tree: two apply, one conflicts, nothing is lost', async () => {
    const { workspace, writer } = await project({ shared: lines(), staged: '1' });
    writeFiles(workspace, { shared: lines({ 10: 'user' }), staged: '2', untracked: 'mine' });
    git(workspace, 'add', 'staged');
    const repository = contents(`${workspace}/.git`);
    const [first, second, third] = await Promise.all([
      writer({ shared: lines({ 0: 'first', 10: 'user' }), one: '1' }),
      writer({ shared: lines({ 19: 'second', 10: 'user' }), two: '2' }),
      writer({ shared: lines({ 0: 'third', 10: 'user' }), three: '3' }),
    ]);
    writeFiles(workspace, { shared: lines({ 5: 'later', 10: 'user' }) });

    expect(await first.move('apply')).toMatchObject({ ok: true });
    expect(await second.move('apply')).toMatchObject({ ok: true });
    expect(await third.move('apply')).toEqual({ ok: false, conflicts: ['shared'] });
    expect(read(workspace, 'shared')).toBe(lines({ 0: 'first', 5: 'later', 10: 'user', 19: 'second' }));
    expect(fs.readdirSync(workspace).sort()).toEqual(['.git', 'one', 'shared', 'staged', 'two', 'untracked']);
    expect(contents(`${workspace}/.git`)).toEqual(repository);
    await first.move('undo');
    expect(await third.move('apply')).toMatchObject({ ok: true });
    expect(read(workspace, 'shared')).toBe(lines({ 0: 'third', 5: 'later', 10: 'user', 19: 'second' }));
  });

  test('merges CRLF text with a change of mode, and the same work again changes nothing', async () => {
    const { workspace, writer } = await project({ a: lines({}, '\r\n') });
    const work = (cwd) => {
      writeFiles(cwd, { a: lines({ 1: 'agent' }, '\r\n') });
      fs.chmodSync(`${cwd}/a`, 0o755);
    };
    const [agent, twin] = [await writer(work), await writer(work)];
    writeFiles(workspace, { a: lines({ 9: 'user' }, '\r\n') });
    await agent.move('apply');
    expect(contents(workspace)['/a']).toBe(`100755 ${lines({ 1: 'agent', 9: 'user' }, '\r\n')}`);
    expect(await twin.move('apply')).toMatchObject({ ok: true, files: [] });
  });

  test('changes two files that are hard links of each other', async () => {
    const { workspace, writer } = await project({ a: '1' });
    fs.linkSync(`${workspace}/a`, `${workspace}/b`);
    expect(await (await writer({ a: '2', b: '3' })).move('apply')).toMatchObject({ ok: true, files: ['a', 'b'] });
  });

  const replaceFolder = (cwd) => {
    fs.rmSync(`${cwd}/dir`, { recursive: true });
    writeFiles(cwd, { dir: 'file' });
  };
  test.each([
    {
      why: 'both changed a binary file',
      agent: { bin: `\0${lines({ 1: 'a' })}` },
      user: { bin: `\0${lines({ 9: 'u' })}` },
      conflict: 'bin',
    },
    { why: 'both added a file', agent: { new: 'a' }, user: { new: 'u' }, conflict: 'new' },
    {
      why: 'the user edited a renamed file',
      agent: (cwd) => fs.renameSync(`${cwd}/bin`, `${cwd}/moved`),
      user: { bin: 'u' },
      conflict: 'bin',
    },
    {
      why: 'an ignored file is in the way',
      agent: { '.gitignore': '', 'x.log': 'a' },
      user: { 'x.log': 'u' },
      conflict: 'x.log',
    },
    {
      why: 'an ignored folder holds the file',
      agent: { '.gitignore': '', 'd.log/a': 'a' },
      user: { 'd.log/a': 'u' },
      conflict: 'd.log/a',
    },
    {
      why: 'a replaced folder holds an ignored file',
      agent: replaceFolder,
      user: { 'dir/x.log': 'u' },
      conflict: 'dir',
    },
    { why: 'a parent is now a file', agent: { 'new/a': 'a' }, user: { new: 'u' }, conflict: 'new/a' },
  ])('changes nothing when $why', async ({ agent, user, conflict }) => {
    const { workspace, writer } = await project({ '.gitignore': '*.log', bin: `\0${lines()}`, 'dir/a': '' });
    const changes = await writer(agent);
    writeFiles(workspace, user);
    const original = contents(workspace);
    expect(await changes.move('apply')).toEqual({ ok: false, conflicts: [conflict] });
    expect(contents(workspace)).toEqual(original);
  });

  test("a file of the user's in a large file's place is a conflict", async () => {
    const { workspace, during, agentWith } = await project({ data: 'mine' });
    const agent = await agentWith('waiting', [{ ...(await during({ a: '1' }, scratch())), large: ['data'] }]);
    writeFiles(agent.left(1, 'large'), { data: 'large' });
    expect(await agent.move('apply')).toEqual({ ok: false, conflicts: ['data'] });
    fs.rmSync(`${workspace}/data`);
    expect(await agent.move('apply')).toMatchObject({ ok: true, files: ['a', 'data'] });
    expect(read(workspace, 'data')).toBe('large');
  });

  test('never writes or deletes through a symlink', async () => {
    const outside = scratch({ old: '1' });
    fs.mkdirSync(`${outside}/empty`);
    const { workspace, writer } = await project({ 'dir/old': '1' });
    fs.mkdirSync(`${workspace}/dir/empty`);
    const adding = await writer({ 'dir/new': '1' });
    const deleting = await writer((cwd) => fs.rmSync(`${cwd}/dir`, { recursive: true }));
    fs.rmSync(`${workspace}/dir`, { recursive: true });
    fs.symlinkSync(outside, `${workspace}/dir`);
    expect(await adding.move('apply')).toEqual({ ok: false, conflicts: ['dir/new'] });
    await deleting.move('apply');
    expect(fs.readdirSync(outside).sort()).toEqual(['empty', 'old']);
  });

  describe('midway', () => {
    /** Applies several changes, with `interfere` called as the last file is being copied. */
    async function interrupted(interfere) {
      const place = await project({ a: '1', 'gone/b': '1', z: '1' });
      const agent = await place.writer((cwd) => {
        fs.rmSync(`${cwd}/gone`, { recursive: true });
        writeFiles(cwd, { a: '2', 'new/c': '2', z: 'last' });
      });
      const copy = fs.copyFileSync;
      const spy = vi.spyOn(fs, 'copyFileSync').mockImplementation((from, ...rest) => {
        copy(from, ...rest);
        if (read(from) === 'last') interfere(place.workspace);
      });
      syncBuiltinESMExports();
      onTestFinished(() => {
        spy.mockRestore();
        syncBuiltinESMExports();
      });
      return { ...place, original: contents(place.workspace), outcome: agent.move('apply') };
    }

    test('a failed write is rolled back', async () => {
      const { workspace, original, outcome } = await interrupted(() => {
        throw new Error('no space left');
      });
      await expect(outcome).rejects.toThrow('z: no space left. Nothing was changed');
      expect(contents(workspace)).toEqual(original);
    });

    test("another writer's edit survives", async () => {
      const { workspace, original, outcome } = await interrupted((root) => writeFiles(root, { z: 'other' }));
      expect(await outcome).toEqual({ ok: false, conflicts: ['z'] });
      expect(contents(workspace)).toEqual({ ...original, '/z': expect.stringContaining('other') });
    });

    test('an apply that was cut off is taken back if the user has since edited what it had yet to write', async () => {
      const { workspace, writer } = await project({ a: '1', z: '1' });
      const agent = await writer({ a: '2', z: '2' });
      agent.update(({ waiting }) => ({ pending: { ...waiting[0], action: 'apply' } }));
      writeFiles(workspace, { a: '2', z: 'user' });
      expect(await resume(agent)).toBeUndefined();
      expect(read(workspace, 'a')).toBe('1');
      expect(await agent.move('apply')).toEqual({ ok: false, conflicts: ['z'] });
    });
  });
});

describe("two runs with the user's edits around them", () => {
  async function history() {
    const { workspace, during, agentWith } = await project({ a: lines(), b: '1' });
    writeFiles(workspace, { a: lines({ 0: 'user' }) });
    const first = await during({ a: lines({ 0: 'user', 5: 'one' }), b: '2', temporary: '' });
    writeFiles(workspace, { a: lines({ 0: 'user', 5: 'one', 10: 'user' }), mine: '' });
    const second = await during(() => {
      writeFiles(workspace, { a: lines({ 0: 'user', 5: 'one', 10: 'user', 15: 'two' }), image: '\0' });
      fs.rmSync(`${workspace}/temporary`);
    });
    return { workspace, agent: await agentWith('landed', [first, second]) };
  }

  test("diff shows only the agent's edits, within the limit", async () => {
    const { agent } = await history();
    const within = (limit) => diff(agent.objects, combine(agent.ledger.landed), limit);
    const { files, patch, truncated } = await within(10_000);
    expect(files).toEqual(['changed a +2 -2', 'changed b +1 -1', 'added image']);
    expect(patch.match(/^\+[a-z]+$/gm)).toEqual(['+one', '+two']);
    expect(truncated).toBe(false);
    expect(await within(20)).toEqual({ files, patch: `${patch.slice(0, 19)}…`, truncated: true });
  });

  test("undo keeps the user's edits, also after all else was freed", async () => {
    const { workspace, agent } = await history();
    writeFiles(agent.objects.folder, { 'tmp/work-of-a-killed-process/file': '' });
    await agent.objects.keepOnly(contentsOf(agent.ledger.landed));
    expect(fs.existsSync(`${agent.objects.folder}/tmp/work-of-a-killed-process`)).toBe(false);
    writeFiles(workspace, { a: read(workspace, 'a').replace('line 19', 'user') });
    expect(await agent.move('undo')).toMatchObject({ files: ['a', 'b', 'image'] });
    expect(read(workspace, 'a')).toBe(lines({ 0: 'user', 10: 'user', 19: 'user' }));
    expect(fs.existsSync(`${workspace}/mine`)).toBe(true);
  });

  test('undo refuses where edits overlap', async () => {
    const { workspace, agent } = await history();
    writeFiles(workspace, { a: read(workspace, 'a').replace('one', 'improved'), image: '\0better' });
    const original = contents(workspace);
    expect(await agent.move('undo')).toEqual({ ok: false, conflicts: ['a', 'image'] });
    expect(contents(workspace)).toEqual(original);
  });
});
