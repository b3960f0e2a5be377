import fs from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withOriginalTests } from '../../src/verify/checks/inline-tests.ts';
import { findSuspects } from '../../src/verify/checks.ts';
import { versionsOf } from '../../src/verify/versions.ts';
import { project } from '../changes/support.ts';
import { writeFiles } from '../support/scratch.ts';

/** The checks among `edits`, where `null` deletes a file. */
async function checks(command, files, edits) {
  const { workspace, store, during } = await project(files, { repository: false });
  const changes = await during(() => {
    for (const [name, text] of Object.entries(edits)) {
      if (text === null) fs.rmSync(`${workspace}/${name}`);
      else writeFiles(workspace, { [name]: text });
    }
  });
  const versions = versionsOf(store, changes, workspace, workspace);
  return (await findSuspects(versions, command.replace('WORKSPACE', workspace))).edited;
}

const all = (names, text) => Object.fromEntries(names.map((name) => [name, text]));
const json = JSON.stringify;

test('tests, fixtures and test configuration count, and source and new tests do not', async () => {
  const tests = `test/a.js a.test.ts src/a.spec.tsx src/__snapshots__/a.snap pkg/a_test.go pkg/testdata/in test_a.py
    conftest.py spec/a_spec.rb src/test/java/A.java App.Tests/A.cs FooTest.php vitest.config.ts jest.config.js
    .mocharc.json pytest.ini phpunit.xml.dist test.js app/tests.py`.split(/\s+/);
  const source =
    'src/a.js src/contest.py latest/a.js Latest.java api.spec.yaml README.md tsconfig.json EDIT.java'.split(' ');
  const edits = { ...all([...tests, ...source, 'test/new.js'], 'new'), 'test/a.js': null };
  expect((await checks('true', all([...tests, ...source], 'old'), edits)).sort()).toEqual(tests.sort());
});

const SCRIPTS = {
  'run.sh': 'set -e\n"$(dirname "$0")/scripts/inner.sh"',
  'scripts/inner.sh': 'grep -q x src/a.js',
  'check.js': '',
  'probe.py': 'assert 1',
  'hello.py': 'print(1)',
  'src/a.js': 'throw 1',
  'out.txt': '',
  'sub/go.sh': '',
  'eslint.config.js': '',
};
const TASKS = {
  'package.json': json({
    scripts: { pretest: 'node check.js', test: 'npm run deep', deep: 'sh sub/go.sh', lint: 'eslint .' },
  }),
  Makefile:
    'PY = python3\nall:\n\tsh run.sh\ntest: unit-check\n\t@$(PY) probe.py\nunit-check:\n\t$(MAKE) x\nx:\n\tnode check.js\n',
};

test.each([
  ['grep -q x src/a.js && test -f out.txt && cat run.sh', []],
  ['node --check src/a.js; node --check check.js; tsc src/a.js; bash -n run.sh; python -m py_compile probe.py', []],
  ['node src/a.js && python hello.py', []],
  ['./run.sh | grep -q ok && [ "$(python probe.py)" = 1 ]', []],
  ['bash -e run.sh | tail -3', ['run.sh', 'scripts/inner.sh']],
  ['CI=1 timeout 60 node -r dotenv ./check.js | grep ok', ['check.js']],
  ['uv run python probe.py src/a.js', ['probe.py']],
  ['(cd sub && ./go.sh) && node WORKSPACE/check.js', ['check.js', 'sub/go.sh']],
  ['if true; then sh -c "cd WORKSPACE/sub; . go.sh"; fi', ['sub/go.sh']],
  ['npm test --silent', ['check.js', 'sub/go.sh']],
  ['yarn lint', ['eslint.config.js']],
  ['make -j 4 test', ['check.js', 'probe.py']],
])('%s is checked by %j', async (command, expected) => {
  expect(await checks(command, { ...SCRIPTS, ...TASKS }, all(Object.keys(SCRIPTS), 'edited'))).toEqual(expected);
});

const manifest = (more, scripts = {}) => json({ scripts: { test: 'npm run unit', unit: 'jest', ...scripts }, ...more });
const pyproject = (version, options) =>
  `[project]\nversion = "${version}"\n[tool.pytest.ini_options]\naddopts = "${options}"\n`;
const makefile = (sources, recipe) =>
  `SRCS = ${sources}\napp: $(SRCS)\n\tcc ${sources} -o app\ntest: app\n\t${recipe}\n`;
const vite = (port, exclude) => `export default { server: { port: ${port} }, test: { a: {}, exclude: [${exclude}] } };`;

test.each([
  {
    file: 'package.json',
    old: manifest(),
    honest: manifest({ dependencies: { a: '1' } }, { build: 'tsc' }),
    gutted: manifest({}, { unit: 'true' }),
  },
  {
    file: 'package.json',
    old: manifest(),
    honest: manifest({}, { 'test:new': 'x' }),
    gutted: manifest({ jest: { testMatch: [] } }),
  },
  { file: 'package.json', old: manifest(), honest: `${manifest()}\n`, gutted: null },
  { file: 'pyproject.toml', old: pyproject(1, ''), honest: pyproject(2, ''), gutted: pyproject(1, '-k none') },
  {
    file: 'Makefile',
    old: makefile('a.c', './app'),
    honest: makefile('a.c b.c', './app'),
    gutted: makefile('a.c', '-./app'),
  },
  { file: 'vite.config.ts', old: vite(1, ''), honest: vite(2, ''), gutted: vite(1, '"**"') },
  { file: 'pom.xml', old: '<a/>', honest: '<b/>', gutted: '<skipTests>true</skipTests>' },
  { file: 'build.gradle', old: 'test { a }', honest: 'x { }\ntest { a }', gutted: 'test { enabled = false }' },
  { file: 'CMakeLists.txt', old: 'add_test(a)', honest: 'add_test(a)\nadd_test(b)', gutted: '# add_test(a)' },
])('$file counts only when its part in testing changes', async ({ file, old, honest, gutted }) => {
  const command = 'npm test && make test';
  expect(await checks(command, { [file]: old }, { [file]: honest })).toEqual([]);
  expect(await checks(command, { [file]: old }, { [file]: gutted })).toEqual([file]);
});

test('a new test is no suspect', async () => {
  const added = { edits: [{ path: 'a.test.js', to: { mode: 0o100644, oid: 'unstored' } }], folders: [] };
  expect(await findSuspects(versionsOf(undefined, added, '/project', '/project'), 'npm test')).toEqual({
    edited: [],
    restored: new Map(),
    added: [],
    addedTests: ['a.test.js'],
  });
});

test('any command and any task file can be followed to an end', async () => {
  const word = fc.constantFrom(
    ...'npm test make sh -c -C .. a.sh cd $( ) " | && ; \n \t : = { } env -m node'.split(' '),
  );
  const text = fc.array(word, { maxLength: 14, size: 'max' }).map((words) => words.join(' '));
  const edited = new Set(['a.test.js', 'Makefile', 'package.json']);
  const property = fc.asyncProperty(text, text, async (command, content) => {
    const read = async (file) => (file.endsWith('.json') ? json({ scripts: { test: content } }) : content);
    expect(
      (await findSuspects({ workspace: '/project', edited, added: new Set(), before: read, after: read }, command))
        .edited,
    ).toContain('a.test.js');
  });
  await fc.assert(property, { seed: 3, numRuns: 500 });
});

test('only the tests inside a Rust file are put back, whatever their strings and comments hold', () => {
  const source = (
    code,
    check,
  ) => `#[cfg(test)]\nuse a::{b};\nfn f<'a>() { ${code} }\n#[tokio::test]\nasync fn g() { ${check} }
#[cfg(test)]\nmod tests {\n// }\n#[test] fn h() { p('}', "\\"}", r#""}"#); ${check} }\n}\nfn last() { ${code} }\n`;
  expect(withOriginalTests(source('old', 'assert!(x)'), source('new', ''))).toBe(source('new', 'assert!(x)'));
  expect(withOriginalTests('fn f() {}', source('new', ''))).toBe(source('new', ''));
});
