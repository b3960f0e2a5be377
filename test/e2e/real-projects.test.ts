// Real toolchains in each kind of copy. A sound edit must pass, and a breaking one fail, by the project's own command.
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import path from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import which from 'which';
import { edit, plan, ROOT, read, WAYS, world } from '../support/product.ts';
import { commitAll, git, writeFiles } from '../support/scratch.ts';

const MINUTES = 60_000;
const succeeds = async (program, ...args) => (await execa(program, args, { reject: false })).exitCode === 0;
const AVAILABLE = {
  node: true,
  cargo: which.sync('cargo', { nothrow: true }) !== null,
  'python3 with setuptools': await succeeds('python3', '-c', 'import ensurepip, setuptools'),
  'GSA_TEST_DOWNLOADS=1': process.env.GSA_TEST_DOWNLOADS === '1',
};
const TOOL_ENV = {
  RUSTUP_HOME: process.env.RUSTUP_HOME ?? path.join(homedir(), '.rustup'),
  ...(process.env.PYENV_ROOT && { PYENV_ROOT: process.env.PYENV_ROOT }),
  NEXT_TELEMETRY_DISABLED: '1',
  npm_config_update_notifier: 'false',
};
const json = (value) => JSON.stringify(value, null, 2);
const NPM_INSTALL = 'npm install --no-audit --no-fund';

const python = (name, environment, source) => ({
  name,
  needs: 'python3 with setuptools',
  files: {
    'pyproject.toml': '[project]\nname = "shop"\nversion = "0"\n',
    [`${source}/__init__.py`]: 'def price():\n    return 40 + 2\n',
    'tests/check.py': "import shop\nassert shop.price() == 42, 'wrong price'\n",
  },
  // What `pip install -e` has setuptools write, without the build packages that pip would download.
  install: `python3 -m venv --without-pip ${environment} && python3 - <<'END'
import glob, os
from setuptools.command.editable_wheel import _finder_template
packages, = glob.glob('${environment}/lib/*/site-packages')
def write(name, text): open(os.path.join(packages, name), 'w').write(text)
if '${source}' == 'src/shop':
    write('__editable__.shop-0.pth', os.path.abspath('src') + '\\n')
else:
    write('__editable___shop_0_finder.py', _finder_template('shop', {'shop': os.path.abspath('${source}')}, {}))
    write('__editable__.shop-0.pth', 'import __editable___shop_0_finder; __editable___shop_0_finder.install()\\n')
END`,
  command: `${environment}/bin/python tests/check.py`,
  file: `${source}/__init__.py`,
});

/** Each has `40 + 2` in `file`, and says `wrong price` for another sum. `install` runs once, and `command` must then pass in the project itself. */
const PROJECTS = [
  python('an editable Python install in the project', '.venv', 'src/shop'),
  python('an editable Python install outside the project', '../environment', 'src/shop'),
  python('an editable Python install with an import hook', '../environment', 'library'),
  {
    name: 'Cargo with a path dependency and a target folder',
    needs: 'cargo',
    files: {
      '../tax/Cargo.toml': '[package]\nname = "tax"\nversion = "0.1.0"\nedition = "2021"\n',
      '../tax/src/lib.rs': 'pub fn rate() -> u32 { 0 }\n',
      '.gitignore': 'target\n',
      'Cargo.toml': `[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"
[lib]\ndoctest = false\n[dependencies]\ntax = { path = "../tax" }\n`,
      'src/lib.rs': 'pub fn price() -> u32 { 40 + 2 + tax::rate() }\n',
      'tests/price.rs': '#[test]\nfn price() { assert_eq!(shop::price(), 42, "wrong price"); }\n',
    },
    command: 'cargo test --offline -q',
    file: 'src/lib.rs',
  },
  {
    name: 'a repository with a submodule',
    needs: 'node',
    files: {
      '../upstream/price.js': 'module.exports = 40 + 2;\n',
      'check.js': "require('assert').equal(require('./library/price.js'), 42, 'wrong price');\n",
    },
    install(workspace) {
      commitAll(path.join(workspace, '../upstream'));
      git(workspace, 'init', '-q');
      git(workspace, '-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', '../upstream', 'library');
    },
    command: 'git submodule update --init && git submodule status | grep -q "^ " && node check.js',
    file: 'library/price.js',
  },
  {
    name: 'Vitest',
    needs: 'node',
    files: {
      'package.json': json({ type: 'module', scripts: { test: 'vitest run' } }),
      '.gitignore': 'node_modules\n',
      'vitest.config.js': "import { defineConfig } from 'vitest/config';\nexport default defineConfig({});\n",
      'price.js': 'export const price = 40 + 2;\n',
      'price.test.js': `import { expect, onTestFinished, test } from 'vitest';\nimport { price } from './price.js';
test('price', () => expect(price, 'wrong price').toBe(42));\n`,
    },
    async install(workspace) {
      await copyPackage('vitest', workspace);
      await execa('sh', ['-c', 'mkdir .bin && ln -s ../vitest/vitest.mjs .bin/vitest'], {
        cwd: path.join(workspace, 'node_modules'),
      });
    },
    command: 'npm test',
    file: 'price.js',
  },
  {
    name: "Express's sendFile",
    needs: 'GSA_TEST_DOWNLOADS=1',
    files: {
      'package.json': json({ scripts: { test: 'node check.js' }, dependencies: { express: '5.1.0' } }),
      '.gitignore': 'node_modules\n',
      'public/price.txt': '40 + 2',
      'check.js': `const app = require('express')().get('/', (_, reply) => reply.sendFile(__dirname + '/public/price.txt'));
const server = app.listen(0, '127.0.0.1', async () => {
  const text = await (await fetch('http://127.0.0.1:' + server.address().port)).text();
  require('assert').equal(text.split('+').reduce((sum, part) => sum + Number(part), 0), 42, 'wrong price');
  process.exit();
});\n`,
    },
    install: NPM_INSTALL,
    command: 'npm test',
    file: 'public/price.txt',
  },
  {
    name: 'a pnpm workspace with dist',
    needs: 'GSA_TEST_DOWNLOADS=1',
    files: {
      '../tools/package.json': json({ dependencies: { pnpm: '10.34.11' } }),
      'package.json': json({ private: true }),
      'pnpm-workspace.yaml': 'packages:\n  - packages/*\nverifyDepsBeforeRun: error\n',
      '.gitignore': 'node_modules\ndist\n',
      'packages/tax/package.json': json({
        name: 'tax',
        main: 'dist/index.js',
        scripts: { build: 'mkdir dist && cp index.js dist' },
      }),
      'packages/tax/index.js': 'exports.rate = 0;\n',
      'packages/price/package.json': json({
        name: 'price',
        main: 'dist/index.js',
        scripts: { build: 'rm -rf dist && tsc index.ts --outDir dist --lib es5 --skipLibCheck' },
        devDependencies: { typescript: '5.6.3', lodash: '4.17.21' },
      }),
      'packages/price/index.ts': 'export const price: number = 40 + 2;\n',
      'packages/shop/package.json': json({
        name: 'shop',
        scripts: { test: 'node check.js' },
        dependencies: { price: 'workspace:*', tax: 'workspace:*' },
      }),
      'packages/shop/check.js':
        "require('assert').equal(require('price').price + require('tax').rate, 42, 'wrong price');\n",
    },
    install: `(cd ../tools && ${NPM_INSTALL}) && pnpm install --store-dir ../store && pnpm -r build`,
    command: 'pnpm --filter price build && pnpm --filter shop test',
    file: 'packages/price/index.ts',
  },
  {
    name: 'Next',
    needs: 'GSA_TEST_DOWNLOADS=1',
    files: {
      'package.json': json({
        scripts: { build: 'NEXT_TELEMETRY_DISABLED=1 next build' },
        dependencies: { next: '15.5.31', react: '19.0.9', 'react-dom': '19.0.9' },
      }),
      '.gitignore': 'node_modules\n.next\n',
      'pages/index.js': `export default function Page() {
  const price = 40 + 2;
  if (price !== 42) throw new Error('wrong price');
  return <p>{price}</p>;
}\n`,
    },
    install: NPM_INSTALL,
    command: 'npm run build',
    file: 'pages/index.js',
  },
];

/** Copies one of this repository's own packages into a project, with all that it depends on. */
async function copyPackage(name, workspace, copied = new Set()) {
  const [from, to] = [ROOT, workspace].map((folder) => path.join(folder, 'node_modules', name));
  if (copied.has(name) || !(await succeeds('test', '-d', from))) return;
  copied.add(name);
  mkdirSync(path.dirname(to), { recursive: true });
  await execa('cp', ['-R', from, to]);
  const { dependencies, optionalDependencies } = JSON.parse(readFileSync(path.join(from, 'package.json'), 'utf8'));
  for (const each of Object.keys({ ...dependencies, ...optionalDependencies }))
    await copyPackage(each, workspace, copied);
}

for (const { name, needs, files, install, command, file } of PROJECTS) {
  describe.skipIf(!AVAILABLE[needs])(`${name} (needs ${needs})`, { timeout: 10 * MINUTES }, () => {
    let home;
    let workspace;
    let PATH;

    beforeAll(async () => {
      home = realpathSync(mkdtempSync(path.join(tmpdir(), 'gsa-test-')));
      workspace = path.join(home, 'code/shop');
      PATH = `${home}/code/tools/node_modules/.bin:${process.env.PATH}`;
      writeFiles(workspace, files);
      const shell = (script) => execa('bash', ['-ec', script], { cwd: workspace, env: { ...TOOL_ENV, PATH } });
      if (install) await (typeof install === 'string' ? shell(install) : install(workspace));
      await shell(command);
      commitAll(workspace);
    }, 10 * MINUTES);
    afterAll(() => rmSync(home, { recursive: true, force: true }));

    test.each(WAYS)('a sound edit passes and a breaking one fails, with %s', async (way) => {
      const setting = await world({ way });
      const env = {
        ...TOOL_ENV,
        HOME: home,
        PATH: setting.environment().PATH.replace(process.env.PATH, PATH),
        GSA_SESSION_ROOT: setting.sessionRoot,
        GSA_REPAIR_ROUNDS: '0',
      };
      const p = await setting.serve({ cwd: workspace, env });
      // A clone that was costly to make is kept outside the scratch folder.
      onTestFinished(() => p.close().then(() => setting.gsa(['prune'])));
      const finish = async (run) => (run.state === 'working' ? finish(await p.wait(run)) : run);

      const change = plan(read(file), edit(file, '40 + 2', '41 + 1'));
      const sound = await finish(await p.run(change, { verification: command, isolation: 'worktree' }));
      expect(sound, JSON.stringify(sound)).toMatchObject({ state: 'completed', changed_files: [file] });
      expect(sound.notes ?? []).not.toContainEqual(expect.stringContaining('stay behind'));

      const broken = await finish(await p.next(sound, plan(read(file), edit(file, '41 + 1', '41 + 100'))));
      expect(broken.changed_files, setting.results().join()).toEqual([file]);
      expect(broken.verification).toMatchObject({ passed: false, output_tail: expect.stringContaining('wrong price') });
      expect(readFileSync(path.join(workspace, file), 'utf8')).toBe(files[file] ?? files['../upstream/price.js']);
    });
  });
}
