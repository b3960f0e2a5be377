import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import path from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { shortHash } from '../../src/common/hash.ts';
import { edit, MAIN, plan, read, WAYS, world } from '../support/product.ts';
import { commitAll, git, writeFiles } from '../support/scratch.ts';

const IGNORES = 'node_modules\ndist\n.env\n*.db\n*.log\n.npmrc\ndata\n';
const IDENTITY = '[user]\nname = Test\nemail = test@example.invalid\n';
const SECRET = 'x9y8z7w6v5-dummy-password';
const hasReftable = spawnSync('git', ['init', '-h'], { encoding: 'utf8' }).stdout.includes('ref-format');

/** Enough files for a folder to get an overlay, and for a copy without one to be kept for the next agent. */
const bulk = (folder) => Object.fromEntries(Array.from({ length: 1010 }, (_, n) => [`${folder}/bulk/${n}`, '']));
const packages = () => ({ ...bulk('node_modules'), 'node_modules/dep/index.js': 'version 1\n' });

/** A shell script that prints the names of the facts that do not hold, and fails if there are any. */
const checking = (facts) =>
  `${Object.entries(facts)
    .map(
      ([name, command]) =>
        `(${command}) >/dev/null 2>"$TMPDIR/why" || { echo "NOT: ${name}"; cat "$TMPDIR/why"; bad=1; }`,
    )
    .join('\n')}\ntest -z "$bad" && echo "all hold"\n`;

/** A committed project at `~/code/app`, with `local` files on top. Its scripts and its sibling are readable. */
async function project(way, { files = {}, local = {}, env = {} } = {}) {
  const setting = await world({
    way,
    homeFiles: { '.gitconfig': IDENTITY, 'scripts/.keep': '', 'code/sibling/.keep': '' },
    env: { GSA_REPAIR_ROUNDS: '0', GSA_READABLE: '~/scripts:~/code/sibling', ...env },
  });
  const app = path.join(setting.home, 'code/my äpp');
  writeFiles(app, { '.gitignore': IGNORES, 'a.txt': 'a\n', ...files });
  commitAll(app);
  writeFiles(app, local);
  onTestFinished(() => {
    for (const folder of copies()) fs.rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
  });

  const places = [path.join(setting.sessionRoot, 'copies'), `/var/tmp/gsa-${process.getuid()}`];
  const copies = () =>
    places.flatMap((place) =>
      (fs.existsSync(place) ? fs.readdirSync(place) : [])
        .filter((name) => name.startsWith(shortHash(setting.sessionRoot, 8)))
        .map((name) => path.join(place, name)),
    );
  const at = (name) => path.join(app, name);
  return {
    ...setting,
    app,
    at,
    copies,
    has: (name) => fs.existsSync(at(name)),
    text: (name) => fs.readFileSync(at(name), 'utf8'),
    write: (more) => writeFiles(app, more),
    serve: (options) => setting.serve({ cwd: app, ...options }),
    /** Writes a script outside the project, and gives the command that runs it. */
    script(name, text) {
      writeFiles(setting.home, { [`scripts/${name}`]: text });
      return `bash ${setting.home}/scripts/${name}`;
    },
  };
}

/** For a run that changes nothing, and so is not completed. */
function expectPassed(run) {
  expect(run.verification?.passed, JSON.stringify(run)).toBe(true);
  return run;
}

function expectCompleted(run) {
  expect(run, JSON.stringify(run)).toMatchObject({ state: 'completed' });
  return run;
}

/** The facts hold for the child and for the verification, and looking at them changes nothing. */
async function expectFacts(p, server, facts, args = {}) {
  const command = p.script('facts.sh', checking(facts));
  const run = await server.run(plan(command), { verification: command, ...args });
  expect(p.results()).toEqual(['all hold']);
  expect(expectPassed(run).changed_files).toBeUndefined();
  return run;
}

const notesOf = (run) => (run.notes ?? []).join('\n');
const filesWith = (text, folders) => spawnSync('grep', ['-rlF', text, ...folders], { encoding: 'utf8' }).stdout;

describe.each(WAYS)('a copy with %s', { timeout: 180_000 }, (way) => {
  const isMounted = way !== 'no mounts';
  // The guard would ask about the scripts, which lie outside the project.
  const unguarded = (options = {}) => project(way, { ...options, env: { GSA_SUPERVISOR: 'off', ...options.env } });

  test('looks like the project: files, packages, modes, times, links, neighbours and path', async () => {
    const p = await unguarded({
      files: { 'gone.txt': '', 'tool.sh': '#!/bin/sh\n' },
      local: {
        ...packages(),
        ...{ 'a.txt': 'edited\n', 'new.txt': 'new\n', '.npmrc': 'fund=false\n', 'dist/out.js': '', 'private.txt': '' },
        '../sibling/lib.txt': 'sibling\n',
      },
    });
    fs.rmSync(p.at('gone.txt'));
    fs.mkdirSync(p.at('empty/inner'), { recursive: true });
    for (const [name, mode] of Object.entries({ 'tool.sh': 0o755, 'private.txt': 0o600, empty: 0o750 })) {
      fs.chmodSync(p.at(name), mode);
    }
    for (const name of ['a.txt', 'dist/out.js']) fs.utimesSync(p.at(name), 1e9, 1e9);
    fs.symlinkSync(p.at('dist'), p.at('absolute'));
    fs.symlinkSync('../sibling/lib.txt', p.at('relative'));
    const stat = (name, field, value) => `node -e 'process.exit(+(fs.statSync("${name}").${field} !== ${value}))'`;

    await expectFacts(p, await p.serve(), {
      'uncommitted work': 'grep edited a.txt && grep new new.txt && ! test -e gone.txt',
      'ignored files': 'grep fund .npmrc && test -f dist/out.js',
      'real packages': `node -e 'process.exit(+!require.resolve("dep").startsWith(process.cwd()))'`,
      'an overlay only where there can be one': `${way === 'overlays' ? '' : '!'} grep 'node_modules overlay' /proc/mounts`,
      modes: `./tool.sh && ${stat('private.txt', 'mode', 0o100600)} && ${stat('empty', 'mode', 0o40750)}`,
      times: `${stat('a.txt', 'mtimeMs', 1e12)} && ${stat('dist/out.js', 'mtimeMs', 1e12)}`,
      'empty folders': 'test -d empty/inner',
      neighbours: 'grep sibling ../sibling/lib.txt && grep sibling relative',
      'absolute links lead into the copy': 'touch absolute/mark && rm dist/mark',
      path: isMounted ? `test "$(pwd -P)" = "${p.app}"` : '[[ $(pwd -P) != */.* && $PWD == */"my äpp" ]]',
    });
  });

  test('lands absolute links as links into the project, and never writes through them before that', async () => {
    const p = await unguarded();
    fs.symlinkSync(p.at('a.txt'), p.at('old'));
    const server = await p.serve();
    const run = await server.run(plan('mv old moved && ln -s "$PWD/a.txt" made'), { isolation: 'worktree' });
    expectCompleted(await server.next(expectCompleted(run), plan('echo b >> made && echo c >> moved')));
    expect(p.text('a.txt')).toBe('a\n');
    await server.change('apply', run);
    expect(p.text('a.txt')).toBe('a\nb\nc\n');
    for (const name of ['moved', 'made']) expect(fs.readlinkSync(p.at(name)), name).toBe(p.at('a.txt'));
    expect(p.has('old')).toBe(false);
  });

  test('has the whole git folder, and git works in it', async () => {
    const p = await unguarded({ files: { 'folder/file.txt': 'f\n' }, local: { '../upstream/lib.txt': 'lib\n' } });
    commitAll(p.at('../upstream'));
    git(p.app, '-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', '../upstream', 'library');
    git(p.app, 'commit', '-qm', 'Add a library');
    git(p.app, 'update-ref', 'refs/remotes/origin/main', 'HEAD');
    git(p.app, 'tag', 'v1');
    p.write({ 'a.txt': 'stashed\n' });
    git(p.app, 'stash', '-q');
    p.write({ 'staged.txt': 'staged\n', '.git/info/exclude': 'mine\n', mine: '' });
    git(p.app, 'add', 'staged.txt');
    const server = await p.serve();

    await expectFacts(p, server, {
      'remote branches and tags': 'git rev-parse origin/main && test "$(git describe --tags)" = v1',
      stash: 'git stash show -p | grep stashed',
      'staged changes, and nothing else': 'test "$(git status --short)" = "A  staged.txt"',
      reflog: 'git reflog | grep "Add a library"',
      submodule: 'git submodule update --init && git submodule status | grep "^ " && git -C library log -p | grep +lib',
      'the submodule is the copy’s': 'test "$(git -C library rev-parse --show-toplevel)" = "$(pwd -P)/library"',
      'sound objects': 'git fsck',
    });

    const moves = 'git mv folder moved && mv moved renamed && git gc -q --prune=now && git stash drop -q';
    expectCompleted(await server.run(plan(moves), { verification: 'git fsck && test -f renamed/file.txt' }));
    expect(p.text('renamed/file.txt')).toBe('f\n');
    expect(p.has('folder')).toBe(false);
    expect(git(p.app, 'stash', 'show', '-p')).toContain('stashed');
  });

  const cloned = (app, target, option) => {
    git(app, 'config', 'uploadpack.allowFilter', 'true');
    git(app, 'clone', '-q', option, `file://${app}`, target);
  };
  const CHECKOUTS = {
    'a linked worktree': (app, target) => git(app, 'worktree', 'add', '-q', '-b', 'side', target),
    'a shallow clone': (app, target) => cloned(app, target, '--depth=1'),
    'a partial clone': (app, target) => cloned(app, target, '--filter=blob:none'),
    'a clone that borrows its objects': (app, target) => git(app, 'clone', '-q', '--shared', app, target),
    'a checkout whose refs are a link, as the repo tool makes them'(app, target) {
      git(app, 'clone', '-q', app, target);
      fs.renameSync(`${target}/.git/refs`, `${target}-refs`);
      fs.symlinkSync(`${target}-refs`, `${target}/.git/refs`);
    },
    ...(hasReftable && {
      'a reftable clone': (app, target) => cloned(app, target, '--ref-format=reftable'),
      'a linked worktree with reftable'(app, target) {
        cloned(app, `${target}-main`, '--ref-format=reftable');
        git(`${target}-main`, 'worktree', 'add', '-q', '-b', 'side', target);
      },
    }),
  };

  test('keeps the branch and history of every kind of checkout, and a commit arrives only on apply', async () => {
    const p = await unguarded();
    p.write({ 'a.txt': 'second\n' });
    git(p.app, 'commit', '-qam', 'Second');
    const server = await p.serve();
    for (const [index, [kind, make]] of Object.entries(CHECKOUTS).entries()) {
      const workspace = p.at(`../checkout${index}`);
      make(p.app, workspace);
      const look = 'git status --short --branch && git log --format=%s -p';
      const before = execFileSync('sh', ['-c', look], { cwd: workspace, encoding: 'utf8' });
      const run = await server.run(plan(look, 'echo b > a.txt && git commit -qam Third'), {
        workspace,
        isolation: 'worktree',
      });
      expectCompleted(run);
      expect(p.requests.at(-2).results[0].trim(), kind).toBe(before.trim());
      expect(git(workspace, 'log', '-1', '--format=%s'), kind).toBe('Second\n');
      await server.change('apply', run);
      expect(git(workspace, 'log', '-1', '--format=%s'), kind).toBe('Third\n');
      expect(git(workspace, 'status', '--short'), kind).toBe('');
    }
  });

  test('lets the child, a script and the verification remove build output and packages', async () => {
    const reinstall = 'rm -rf dist node_modules && mkdir dist node_modules && touch node_modules/fresh';
    const isFresh = 'test "$(ls node_modules)" = fresh';
    const p = await unguarded({
      files: {
        clean: reinstall,
        'clean.sh': reinstall,
        'package.json': JSON.stringify({ scripts: { clean: reinstall } }),
      },
      local: { ...packages(), ...bulk('dist') },
    });
    const server = await p.serve();
    expectPassed(await server.run(plan(), { verification: `sh clean.sh && ${isFresh}` }));
    // Nothing shows what the last one removes, so an overlay is in its way once.
    for (const commands of [[reinstall], ['sh clean.sh'], ['npm run -s clean'], ['sh < clean', 'sh < clean']]) {
      const run = await server.run(plan(...commands), { verification: isFresh });
      expect(run.error, commands[0]).toMatch(/passes only with edits .*node_modules\/fresh/);
    }
    expect(p.text('node_modules/dep/index.js')).toBe('version 1\n');
    expect(fs.readdirSync(p.at('dist/bulk'))).toHaveLength(1010);
  });

  test('keeps a script from the project’s data, packages, history and control files, and says so', async () => {
    const script = `rm dev.db data/bulk/1; echo A=2 > .env; echo hacked > node_modules/dep/index.js; echo built > dist/out.js
      echo ran > ran.txt; echo new > new.log; echo row > data/new.csv; mkdir .claude; echo {} > .claude/settings.json
      echo 'exit 1' > .git/hooks/pre-commit; rm -rf .git/objects/* .git/refs/heads/*`;
    const p = await project(way, {
      files: { 'task.sh': script },
      local: { ...packages(), ...bulk('data'), '.env': 'A=1\n', 'dev.db': 'rows', 'dist/out.js': 'old\n' },
    });
    const run = expectCompleted(await (await p.serve()).run(plan('sh task.sh')));

    const expected = {
      ...{ '.env': 'A=1\n', 'dev.db': 'rows', 'data/bulk/1': '', 'dist/out.js': 'old\n' },
      ...{
        'node_modules/dep/index.js': 'version 1\n',
        'ran.txt': 'ran\n',
        'new.log': 'new\n',
        'data/new.csv': 'row\n',
      },
    };
    expect(Object.fromEntries(Object.keys(expected).map((name) => [name, p.text(name)]))).toEqual(expected);
    expect(['.claude', '.git/hooks/pre-commit'].filter(p.has)).toEqual([]);
    expect(git(p.app, 'log', '--format=%s')).toBe('Initial\n');
    for (const name of ['.env', 'dev.db', 'data', 'node_modules', 'dist', '.claude/settings.json']) {
      expect(notesOf(run)).toContain(name);
    }
    const [, saved] = /saved in (.+?)\)/.exec(notesOf(run));
    expect(fs.readFileSync(path.join(saved, '.env'), 'utf8')).toBe('A=2\n');
    expect(fs.readFileSync(path.join(saved, '.claude/settings.json'), 'utf8')).toBe('{}\n');
  });

  test('shows a follow-up the user’s newer edits, commits and packages, and keeps what the agent installed', async () => {
    const p = await project(way, {
      files: { 'b.txt': 'b\n', 'c.txt': 'c\n', 'add.sh': 'mkdir node_modules/own; echo own > node_modules/own/x' },
      local: packages(),
    });
    const server = await p.serve();
    const first = expectCompleted(await server.run(plan(read('b.txt'), read('c.txt'), edit('c.txt', 'c', 'c2'))));

    p.write({ 'a.txt': 'committed\n' });
    git(p.app, 'commit', '-qm', 'Newer', 'a.txt');
    p.write({ 'a.txt': 'newer\n' });
    fs.rmSync(p.at('node_modules/dep'), { recursive: true });
    p.write({ 'node_modules/dep/index.js': 'version 2\n' });
    const look = 'cat a.txt node_modules/dep/index.js; git log -1 --format=%s';
    expectCompleted(await server.next(first, plan(look, edit('b.txt', 'b', 'b2'), edit('c.txt', 'c2', 'c3'))));
    expect(p.results().at(-3)).toBe('newer\nversion 2\nNewer');
    expect({ b: p.text('b.txt'), c: p.text('c.txt') }).toEqual({ b: 'b2\n', c: 'c3\n' });

    expectCompleted(await server.next(first, plan('sh add.sh')));
    expectCompleted(await server.next(first, plan('cat node_modules/own/x')));
    expect(p.results().at(-1)).toBe('own');
    expect(p.has('node_modules/own')).toBe(false);

    p.write({ 'node_modules/added/index.js': 'added\n' });
    expectCompleted(await server.next(first, plan('ls node_modules')));
    expect(p.results().at(-1)).toBe('added\nbulk\ndep');
  });

  test('is complete before the model’s first call, which Claude Code tries on the files before it asks', async () => {
    const p = await project(way);
    const server = await p.serve();
    const first = await server.run(plan(read('a.txt'), edit('a.txt', 'a', 'b')), { isolation: 'worktree' });
    // While these are copied, the waiting edit is not in its file.
    p.write({ ...bulk('new/one'), ...bulk('new/two') });
    expectCompleted(await server.next(expectCompleted(first), plan(edit('a.txt', 'b', 'c'))));
    expect(p.results().join()).not.toContain('tool_use_error');
    await server.change('apply', first);
    expect(p.text('a.txt')).toBe('c\n');
  });

  test('gives a follow-up its waiting work on top of the user’s, and gives another agent none of it', async () => {
    const p = await project(way, {
      files: { 'b.txt': 'b\n', ...bulk('src/a'), ...bulk('src/b') },
      local: { 'dist/out.js': 'old\n' },
    });
    const server = await p.serve();
    const work = 'echo mine > a.txt && git commit -qam Mine && echo draft > draft.txt && echo built > dist/out.js';
    const inode = 'ls -i src/a/bulk/1';
    const first = expectCompleted(await server.run(plan(`${work} && ${inode}`), { isolation: 'worktree' }));
    const [firstInode] = p.results();

    const look = 'cat a.txt b.txt dist/out.js; git status --short; git log --all --reflog --format=%s';
    expectCompleted(await server.run(plan(`${look}; ${inode}`), { isolation: 'worktree' }));
    expect(p.results()).toEqual([`a\nb\nold\nInitial\n${firstInode.trim()}`]);

    p.write({ 'b.txt': 'theirs\n' });
    expectCompleted(await server.next(first, plan('cat a.txt b.txt draft.txt; git log --format=%s')));
    expect(p.results().at(-1)).toBe('mine\ntheirs\ndraft\nMine\nInitial');
    expect(p.text('a.txt')).toBe('a\n');
  });

  test('lets a read-only agent’s tests write caches, and keeps none', async () => {
    const writes = 'mkdir -p node_modules/.vite-temp __pycache__ && echo x > report.txt && echo passed';
    const p = await project(way, {
      files: { 'package.json': JSON.stringify({ scripts: { test: writes } }) },
      local: packages(),
    });
    const run = await (await p.serve()).run(plan('npm test -s'), { profile: 'reviewer', verification: 'npm test' });
    expect(expectCompleted(run).changed_files).toBeUndefined();
    expect(p.results()).toEqual(['passed']);
    expect(['node_modules/.vite-temp', '__pycache__', 'report.txt'].filter(p.has)).toEqual([]);
  });

  test('shows a large file and secret files, stores none of them, and leaves nothing after prune', async () => {
    const secrets = ['.env', 'data/.env', 'deploy/.env.production'];
    const p = await project(way, {
      local: {
        ...packages(),
        ...bulk('data'),
        ...Object.fromEntries(secrets.map((name) => [name, `PASSWORD=${SECRET}\n`])),
      },
    });
    git(p.app, 'remote', 'add', 'origin', `https://user:${SECRET}@example.invalid/app.git`);
    fs.writeFileSync(p.at('large.bin'), '');
    fs.truncateSync(p.at('large.bin'), 101 * 2 ** 20);
    const server = await p.serve();
    const verification = secrets.map((name) => `test -s ${name}`).join(' && ');
    const run = expectCompleted(await server.run(plan('wc -c < large.bin > size.txt'), { verification }));
    expect(run.changed_files).toEqual(['size.txt']);
    expect(Number(p.text('size.txt'))).toBe(101 * 2 ** 20);

    expect(p.copies()).not.toEqual([]);
    const stored = [p.sessionRoot, ...p.copies()];
    expect(filesWith(SECRET, stored)).toBe('');
    expect(execFileSync('find', [...stored, '-size', '+20M'], { encoding: 'utf8' })).toBe('');
    expectCompleted(await server.next(run, plan()));

    await server.close();
    await p.gsa(['prune']);
    expect(p.copies()).toEqual([]);
  });

  test('lets the guard see links that a script made', async () => {
    const p = await project(way, {
      files: { 'link.sh': 'ln -s "$HOME/.ssh" keys; ln -s "$HOME/.ssh" node_modules/keys; ln -s a.txt harmless' },
      local: { ...packages(), '../../.ssh/id_test': 'dummy key\n' },
      env: { GSA_SUPERVISOR: 'deny' },
    });
    const reads = ['cat keys/id_test', 'cat node_modules/keys/id_test', 'cat harmless'];
    const run = await (await p.serve()).run(plan('sh link.sh', ...reads), { isolation: 'worktree' });
    expect(run.denied).toBe(2);
    expect(p.results().at(-1)).toBe('a');
    expect(p.sent()).not.toContain('dummy key');
  });

  test('of a workspace below the top of its repository has all of it, and only the workspace’s files land', async () => {
    const p = await unguarded({ files: { 'packages/web/page.txt': 'page\n' }, local: packages() });
    const server = await p.serve({ cwd: p.at('packages/web') });
    const work = 'cat ../../node_modules/dep/index.js > page.txt; echo outside > ../../a.txt';
    const run = expectCompleted(await server.run(plan(work)));
    expect({ page: p.text('packages/web/page.txt'), a: p.text('a.txt') }).toEqual({ page: 'version 1\n', a: 'a\n' });
    expect(notesOf(run)).toContain('../../a.txt');
  });
});

test.runIf(WAYS.includes('overlays') && process.getuid() === 0)(
  'an ordinary user gets overlays too',
  async (context) => {
    const NOBODY = 65534;
    const asNobody = ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'];
    const probe = [...asNobody.slice(1), 'bwrap', '--ro-bind', '/', '/', process.execPath, '--check', MAIN];
    context.skip(spawnSync('setpriv', probe).status !== 0, 'not open to other users');

    const p = await project('overlays', { local: packages(), env: { GSA_SUPERVISOR: 'off' } });
    execFileSync('chown', ['-R', `${NOBODY}:${NOBODY}`, p.root]);
    const server = await p.serve({ command: [...asNobody, process.execPath, MAIN] });
    const patch =
      "grep -c 'node_modules overlay' /proc/mounts; echo patched > node_modules/dep/index.js; echo b > a.txt";
    const verification = 'grep patched node_modules/dep/index.js && rm -rf node_modules/dep';
    const run = await server.run(plan(patch), { verification });
    expect(run.error).toContain('installed dependencies (node_modules/dep/index.js)');
    expect(p.results()).toEqual(['1']);
    const move = plan('mv node_modules old && mv old node_modules && echo moved');
    expectCompleted(await server.next(run, move, { verification: 'true' }));
    expect(p.results().at(-1)).toBe('moved');
    expect({ a: p.text('a.txt'), dep: p.text('node_modules/dep/index.js') }).toEqual({ a: 'b\n', dep: 'version 1\n' });

    await server.close();
    await expect.poll(() => execFileSync('find', [p.sessionRoot, '-name', 'upper'], { encoding: 'utf8' })).toBe('');
  },
);
