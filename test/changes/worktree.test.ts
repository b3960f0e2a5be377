import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { git, scratch, writeFiles } from '../support/scratch.ts';
import { changesOf, contents, during, project, read } from './support.ts';

const run = ({ cwd, env }, command) =>
  execFileSync('sh', ['-c', command], { cwd, env: { ...process.env, ...env }, encoding: 'utf8' }).trim();

function link(root, links) {
  for (const [name, target] of Object.entries(links)) {
    fs.mkdirSync(path.dirname(`${root}/${name}`), { recursive: true });
    fs.symlinkSync(target, `${root}/${name}`);
  }
}

describe('git inside a worktree', () => {
  test("sees the user's state, and writes only to itself", async () => {
    const files = { '.gitignore': 'node_modules/\n', 'app/a': '1', 'app/b': '1', 'lib/c': '1', 'node_modules/m': '' };
    const { top, storeDir, tracker, folder } = project(files, { subfolder: 'app' });
    writeFiles(top, { 'app/a': '2', 'app/b': '2', 'app/new': '', 'lib/c': '2' });
    git(top, 'add', 'app/b');
    git(top, 'tag', 'v1');
    git(top, 'remote', 'add', 'origin', '/nowhere');
    git(top, 'update-index', '--split-index');
    const status = git(top, 'status', '--short', '--branch');
    const original = contents(top, []);

    const { root, cwd } = await tracker.createWorktree(folder());
    fs.rmSync(storeDir, { recursive: true });
    expect(cwd).toBe(`${root}/app`);
    expect(git(root, 'status', '--short', '--branch')).toBe(status);
    expect(git(cwd, 'diff', 'v1', '--name-only')).toBe('app/a\napp/b\nlib/c\n');
    run({ cwd, env: { GIT_CONFIG_GLOBAL: '/dev/null' } }, 'git add -A && git commit -qm Work');
    expect([git(cwd, 'log', '--format=%s'), git(cwd, 'remote')]).toEqual(['Work\nInitial\n', '']);
    expect(contents(top, [])).toEqual(original);
  });

  test('works with no commit, and from a detached worktree of git', async () => {
    const unborn = project({ a: '1' }, { repository: false });
    git(unborn.top, 'init', '-q');
    expect(git((await unborn.tracker.createWorktree(unborn.folder())).cwd, 'status', '--short')).toBe('?? a\n');

    const { top, another, folder } = project({ a: '1' });
    const workspace = `${scratch()}/linked`;
    git(top, 'worktree', 'add', '-q', '--detach', workspace);
    const { cwd } = await another({ workspace }).createWorktree(folder());
    expect([git(cwd, 'log', '--format=%s'), git(cwd, 'status', '--short')]).toEqual(['Initial\n', '']);
  });
});

describe('node', () => {
  function monorepo(repository = true) {
    const place = project(
      {
        '.gitignore': 'node_modules/\ndist/\n.env\n',
        '.env': 'KEY=1',
        'dist/old.js': '',
        'packages/core/index.js': 'module.exports = "original";',
        'packages/core/cli.js': '#!/usr/bin/env node\nconsole.log(require("./index.js"));',
        'packages/app/main.js': 'console.log(...["@scope/core", "core", "absolute", "plain", "stored"].map(require));',
        'node_modules/plain/index.js': 'module.exports = "plain";',
        'node_modules/.cache/old': '',
        'node_modules/.pnpm/stored@1/node_modules/stored/index.js': 'module.exports = "stored";',
      },
      { repository },
    );
    fs.chmodSync(`${place.top}/packages/core/cli.js`, 0o755);
    link(place.top, {
      'node_modules/@scope/core': '../../packages/core',
      'node_modules/absolute': `${place.top}/packages/core`,
      'node_modules/.bin/core': '../@scope/core/cli.js',
      'packages/app/node_modules/core': '../../core',
      'packages/app/node_modules/stored': '../../../node_modules/.pnpm/stored@1/node_modules/stored',
    });
    return place;
  }
  const edited = { 'packages/core/index.js': 'module.exports = "edited";' };

  test.each([true, false])(
    "workspace packages resolve to the worktree's source (repository: %s)",
    async (repository) => {
      const { top, tracker, another, folder } = monorepo(repository);
      const original = contents(top);
      const created = await tracker.createWorktree(folder());
      const worktree = await another().openWorktree(created.root);
      const caches = { 'node_modules/.cache/new': '', 'node_modules/.vite/new': '' };
      writeFiles(worktree.cwd, { ...edited, ...caches, '.gitignore': '' });

      expect(run(worktree, 'node packages/app/main.js')).toBe('edited edited edited plain stored');
      expect(run(worktree, 'node_modules/.bin/core')).toBe('edited');
      expect([read(worktree.cwd, '.env'), fs.existsSync(`${worktree.cwd}/dist`)]).toEqual(['KEY=1', false]);
      const changes = await tracker.changes({ before: created.base, after: await worktree.snapshot() });
      expect(changes.map(({ path }) => path)).toEqual(['.gitignore', 'packages/core/index.js']);

      await another().removeWorktree(worktree.root);
      expect(fs.existsSync(worktree.root)).toBe(false);
      expect(contents(top)).toEqual(original);
      await expect(tracker.openWorktree(worktree.root)).rejects.toThrow(/no longer exists/);
    },
  );

  test('a scratch copy has the original checks, the new source and what the agent installed', async () => {
    const { top, tracker, another, folder } = monorepo();
    const worktree = await tracker.createWorktree(folder());
    const span = await during(worktree, () => {
      fs.rmSync(`${worktree.cwd}/packages/app/main.js`);
      writeFiles(worktree.cwd, { ...edited, 'node_modules/fresh/index.js': 'module.exports = "fresh";' });
    });
    const copy = await another().scratchCopy(folder(), span, ['packages/app/main.js'], worktree);
    writeFiles(worktree.cwd, { 'packages/core/index.js': 'module.exports = "later";' });
    expect(run(copy, 'node packages/app/main.js')).toBe('edited edited edited plain stored');
    expect(run(copy, `node -p 'require("fresh")'`)).toBe('fresh');
    expect(fs.existsSync(`${top}/node_modules/fresh`)).toBe(false);
  });
});

test("python's editable installs resolve to the worktree, from any environment", async () => {
  const { top, tracker, folder } = project({
    '.gitignore': '.venv\n',
    'pyproject.toml': '',
    'src/by_path/__init__.py': 'VALUE = "original"',
    'code/__init__.py': 'VALUE = "original"',
  });
  const finder = `import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "by_hook":
            return importlib.util.spec_from_file_location(name, "${top}/code/__init__.py")
def install():
    sys.meta_path.append(Finder)`;
  const main = 'import by_path, by_hook, plain; print(by_path.VALUE, by_hook.VALUE, plain.VALUE)';
  const outside = `${scratch()}/env`;
  for (const venv of [`${top}/.venv`, outside]) {
    execFileSync('python3', ['-m', 'venv', '--without-pip', venv]);
    writeFiles(`${venv}/lib/${fs.readdirSync(`${venv}/lib`)[0]}/site-packages`, {
      '__editable__.by_path.pth': `${top}/src\n`,
      '__editable__.by_hook.pth': 'import __editable___finder; __editable___finder.install()\n',
      '__editable___finder.py': finder,
      'plain.py': 'VALUE = "plain"',
    });
    fs.writeFileSync(`${venv}/bin/tool`, `#!${venv}/bin/python\n${main}`, { mode: 0o755 });
  }
  const worktree = await tracker.createWorktree(folder());
  const edit = () => {
    writeFiles(worktree.cwd, { 'src/by_path/__init__.py': 'VALUE = "edited"', 'code/__init__.py': 'VALUE = "edited"' });
    const commands = [
      '.venv/bin/tool',
      'PYTHONPATH= .venv/bin/tool',
      `. .venv/bin/activate && python -c '${main}'`,
      `${top}/.venv/bin/tool`,
      `${outside}/bin/tool`,
    ];
    for (const command of commands) expect(run(worktree, command), command).toBe('edited edited plain');
  };
  expect(await changesOf(tracker, edit, worktree)).toEqual([
    'changed code/__init__.py',
    'changed src/by_path/__init__.py',
  ]);
  expect(git(worktree.cwd, 'status', '--short', '--', ':!*.pyc')).toBe(
    ' M code/__init__.py\n M src/by_path/__init__.py\n',
  );
});

test('a tracked file that matches a pattern is copied and followed', async () => {
  const { top, tracker, folder } = project({ '.gitignore': 'vendor/\n', 'vendor/patched': '1', 'vendor/plain/a': '1' });
  git(top, 'add', '-f', 'vendor/patched');
  const worktree = await tracker.createWorktree(folder());
  const changes = await changesOf(tracker, () => writeFiles(worktree.cwd, { 'vendor/patched': '2' }), worktree);
  expect(changes).toEqual(['changed vendor/patched']);
  expect([read(top, 'vendor/patched'), read(worktree.cwd, 'vendor/plain/a')]).toEqual(['1', '1']);
});

test('a folder that exists is not made a worktree, and the workspace is not removed as one', async () => {
  const { top, tracker } = project({ a: '1' });
  const taken = scratch({ mine: '1' });
  await expect(tracker.createWorktree(taken)).rejects.toThrow(/EEXIST/);
  await expect(tracker.removeWorktree(top)).rejects.toThrow(/holds the workspace/);
  expect([read(taken, 'mine'), read(top, 'a')]).toEqual(['1', '1']);
});
