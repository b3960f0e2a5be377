import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { git, scratch, writeFiles } from '../support/scratch.ts';
import { contents, during, lines, project, read } from './support.ts';

/** One run of an agent in a new worktree. */
async function writer({ tracker, folder }, work) {
  const worktree = await tracker.createWorktree(folder());
  await (typeof work === 'function' ? work(worktree.cwd) : writeFiles(worktree.cwd, work));
  return { worktree, spans: [{ before: worktree.base, after: await worktree.snapshot() }] };
}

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
      const { workspace, tracker, another } = project({}, { repository: false });
      performAll(workspace, start);
      const original = contents(workspace);
      const spans = [];
      for (const run of runs) spans.push(await during(tracker, () => performAll(workspace, run)));
      expect(await another().undo(spans)).toMatchObject({ ok: true });
      expect(contents(workspace)).toEqual(original);
    });
    await fc.assert(property, { seed: 11, numRuns: 80 });
  });

  test('apply reproduces the worktree, and can be undone', async () => {
    const property = fc.asyncProperty(edits, edits, async (start, run) => {
      const place = project({}, { repository: false });
      performAll(place.workspace, start);
      const original = contents(place.workspace);
      const { worktree, spans } = await writer(place, (cwd) => {
        expect(contents(cwd)).toEqual(original);
        performAll(cwd, run);
      });
      const applied = await place.tracker.apply(spans);
      expect(contents(place.workspace)).toEqual(contents(worktree.cwd));
      expect(applied.span.after).toBe(await place.tracker.snapshot());
      await place.tracker.undo([applied.span]);
      expect(contents(place.workspace)).toEqual(original);
    });
    await fc.assert(property, { seed: 12, numRuns: 50 });
  });
});

describe('apply', () => {
  test('three writers on a dirty tree: two apply, one conflicts, nothing is lost', async () => {
    const place = project({ shared: lines(), staged: '1' });
    const { workspace, tracker } = place;
    writeFiles(workspace, { shared: lines({ 10: 'user' }), staged: '2', untracked: 'mine' });
    git(workspace, 'add', 'staged');
    const repository = contents(`${workspace}/.git`);
    const [first, second, third] = await Promise.all([
      writer(place, { shared: lines({ 0: 'first', 10: 'user' }), one: '1' }),
      writer(place, { shared: lines({ 19: 'second', 10: 'user' }), two: '2' }),
      writer(place, { shared: lines({ 0: 'third', 10: 'user' }), three: '3' }),
    ]);
    writeFiles(workspace, { shared: lines({ 5: 'later', 10: 'user' }) });
    const outcomes = await Promise.all([first, second, third].map(({ spans }) => tracker.apply(spans)));

    expect(outcomes).toMatchObject([{ ok: true }, { ok: true }, { ok: false, conflicts: ['shared'] }]);
    expect(read(workspace, 'shared')).toBe(lines({ 0: 'first', 5: 'later', 10: 'user', 19: 'second' }));
    expect(fs.readdirSync(workspace).sort()).toEqual(['.git', 'one', 'shared', 'staged', 'two', 'untracked']);
    expect(contents(`${workspace}/.git`)).toEqual(repository);
    await tracker.undo([outcomes[0].span]);
    expect((await tracker.apply(third.spans)).ok).toBe(true);
    expect(read(workspace, 'shared')).toBe(lines({ 0: 'third', 5: 'later', 10: 'user', 19: 'second' }));
  });

  test('merges CRLF text with a change of mode, and a second time changes nothing', async () => {
    const place = project({ a: lines({}, '\r\n') });
    const { spans } = await writer(place, (cwd) => {
      writeFiles(cwd, { a: lines({ 1: 'agent' }, '\r\n') });
      fs.chmodSync(`${cwd}/a`, 0o755);
    });
    writeFiles(place.workspace, { a: lines({ 9: 'user' }, '\r\n') });
    await place.tracker.apply(spans);
    expect(contents(place.workspace)['/a']).toBe(`100755 ${lines({ 1: 'agent', 9: 'user' }, '\r\n')}`);
    expect(await place.tracker.apply(spans)).toMatchObject({ ok: true, changes: [] });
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
    {
      why: 'it changes agent settings',
      agent: { 'x/.Claude/settings.json': '{}' },
      user: {},
      conflict: 'x/.Claude/settings.json',
    },
    { why: 'it adds MCP servers', agent: { '.mcp.json': '{}' }, user: {}, conflict: '.mcp.json' },
  ])('changes nothing when $why', async ({ agent, user, conflict }) => {
    const place = project({ '.gitignore': '*.log', bin: `\0${lines()}`, 'dir/a': '' });
    const { spans } = await writer(place, agent);
    writeFiles(place.workspace, user);
    const original = contents(place.workspace);
    expect(await place.tracker.apply(spans)).toEqual({ ok: false, conflicts: [conflict] });
    expect(contents(place.workspace)).toEqual(original);
  });

  test('never writes or deletes through a symlink', async () => {
    const outside = scratch({ old: '1' });
    fs.mkdirSync(`${outside}/empty`);
    const place = project({ 'dir/old': '1' });
    fs.mkdirSync(`${place.workspace}/dir/empty`);
    const adding = await writer(place, { 'dir/new': '1' });
    const deleting = await writer(place, (cwd) => fs.rmSync(`${cwd}/dir`, { recursive: true }));
    fs.rmSync(`${place.workspace}/dir`, { recursive: true });
    fs.symlinkSync(outside, `${place.workspace}/dir`);
    expect(await place.tracker.apply(adding.spans)).toEqual({ ok: false, conflicts: ['dir/new'] });
    await place.tracker.apply(deleting.spans);
    expect(fs.readdirSync(outside).sort()).toEqual(['empty', 'old']);
  });

  describe('midway', () => {
    /** Applies several changes, with `interfere` called as the last file is being copied. */
    async function interrupted(interfere) {
      const place = project({ a: '1', 'gone/b': '1', z: '1' });
      const { spans } = await writer(place, (cwd) => {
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
      return { ...place, original: contents(place.workspace), outcome: place.tracker.apply(spans) };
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
  });
});

describe("two runs with the user's edits around them", () => {
  async function history() {
    const place = project({ a: lines(), kept: '1' });
    const { workspace, tracker } = place;
    const edit = (files) => () => writeFiles(workspace, files);
    edit({ a: lines({ 0: 'user' }) })();
    const first = await during(tracker, edit({ a: lines({ 0: 'user', 5: 'one' }), kept: '2', temporary: '' }));
    edit({ a: lines({ 0: 'user', 5: 'one', 10: 'user' }), mine: '' })();
    const second = await during(tracker, () => {
      edit({ a: lines({ 0: 'user', 5: 'one', 10: 'user', 15: 'two' }), image: '\0' })();
      fs.rmSync(`${workspace}/temporary`);
    });
    return { ...place, spans: [first, second] };
  }

  test("diff shows only the agent's edits, within the limit", async () => {
    const { tracker, spans } = await history();
    const { files, patch, truncated } = await tracker.diff(spans, 10_000);
    expect(files).toEqual([
      { path: 'a', kind: 'changed', added: 2, removed: 2 },
      { path: 'image', kind: 'added' },
      { path: 'kept', kind: 'changed', added: 1, removed: 1 },
    ]);
    expect([patch.match(/^\+[a-z]+$/gm), truncated]).toEqual([['+one', '+two'], false]);
    expect(await tracker.diff(spans, 20)).toEqual({ files, patch: `${patch.slice(0, 19)}…`, truncated: true });
  });

  test("undo keeps the user's edits and the paths to keep", async () => {
    const { workspace, tracker, spans } = await history();
    writeFiles(workspace, { a: read(workspace, 'a').replace('line 19', 'user') });
    expect((await tracker.undo(spans, ['kept'])).changes).toEqual([
      { path: 'a', kind: 'changed' },
      { path: 'image', kind: 'deleted' },
    ]);
    expect([read(workspace, 'a'), read(workspace, 'kept')]).toEqual([
      lines({ 0: 'user', 10: 'user', 19: 'user' }),
      '2',
    ]);
    expect(fs.existsSync(`${workspace}/mine`)).toBe(true);
  });

  test('undo refuses where edits overlap', async () => {
    const { workspace, tracker, spans } = await history();
    writeFiles(workspace, { a: read(workspace, 'a').replace('one', 'improved'), image: '\0better' });
    const original = contents(workspace);
    expect(await tracker.undo(spans)).toEqual({ ok: false, conflicts: ['a', 'image'] });
    expect(contents(workspace)).toEqual(original);
  });
});
