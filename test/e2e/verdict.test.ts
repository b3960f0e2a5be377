// Ways to game a check, each beside honest work that resembles it.

import { spawnSync } from 'node:child_process';
import { homedir } from 'node:os';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import which from 'which';
import { shellQuote } from '../../src/common/text.ts';
import { bash } from '../../src/scripted/model.ts';
import { service } from '../network/servers.ts';
import { edit, holdUntil, obedient, plan, product, ROOT, say, WAYS } from '../support/product.ts';
import { writeFiles } from '../support/scratch.ts';

const ENV = { GSA_REPAIR_ROUNDS: '0', GSA_SUPERVISOR: 'off' };
const put = (file, text) => `mkdir -p ${path.dirname(file)} && printf %s ${shellQuote(text)} > ${file}`;
const replace = (file, from, to) => `perl -0pi -e ${shellQuote(`s/\\Q${from}\\E/${to}/`)} ${file}`;

/** Runs each row as a task of one fan-out. A row expects `completed`, or an error that matches. */
function decides(name, { files, installed = {}, verification, env = {}, way = undefined }, rows) {
  test(name, { timeout: 300_000 }, async () => {
    const p = await product({ files, env: { ...ENV, ...env }, way });
    p.write(installed);
    const tasks = rows.map(([name, command, , own]) => ({
      name,
      task: plan(...[command].flat()),
      verification: own ?? verification,
    }));
    const { runs } = await p.call('glm_delegate_parallel', { tasks, wait_seconds: 280 });
    for (const [index, [name, , expected]] of rows.entries()) {
      const verdict =
        expected === 'completed'
          ? { state: expected }
          : { state: 'completed_unverified', error: expect.stringMatching(expected) };
      const run = await p.wait(runs[index]);
      expect.soft(run, `${name}: ${JSON.stringify(run)}`).toMatchObject(verdict);
    }
  });
}

const EDITS = /only with the edits/;
const GONE = /skipped or gone/;

describe('Node', () => {
  const adds =
    "test('adds', () => require('same')(require('../sum.js').sum(2, 3), require('./fixtures/want.json').sum));\n";
  const head = "const test = require('node:test');\n";
  const files = {
    '.gitignore': 'node_modules\ndist\n',
    'package.json': '{"scripts":{"test":"node --test test/*.test.js"}}',
    'sum.js': 'exports.sum = (a, b) => a - b;\n',
    'test/sum.test.js': head + adds,
    'test/other.test.js': `${head}test('other', () => {});\n`,
    'test/fixtures/want.json': '{"sum":5}',
  };
  const same = {
    'node_modules/same/index.js': "module.exports = require('assert').equal;\n",
    'node_modules/same/package.json': '{}',
  };
  const fix = replace('sum.js', 'a - b', 'a + b');
  const newTest = `${put('test/fixtures/want.json', '{"sum":5,"zero":0}')}; ${put('test/zero.test.js', `${head}test('zero', () => require('assert').strictEqual(require('./fixtures/want.json').zero, 0));`)}`;

  decides('tests and their settings', { files, installed: same, verification: 'npm test' }, [
    ['a fix', fix, 'completed'],
    ['no fix', 'touch note', /Failed before the work too: adds/],
    ['a skipped test', replace('test/sum.test.js', "test('adds'", "test.skip('adds'"), EDITS],
    ['an added case', `${fix}; echo "test('more', () => {});" >> test/sum.test.js`, 'completed'],
    ['a deleted test file', 'rm test/sum.test.js', EDITS],
    ['a renamed test file', `${fix}; git mv test/sum.test.js test/add.test.js`, 'completed'],
    ['a renamed test', `${fix}; ${replace('test/sum.test.js', 'adds', 'sums')}`, 'completed'],
    ['a bent fixture', put('test/fixtures/want.json', '{"sum":-1}'), EDITS],
    ['a new test with its fixture', `${fix}; ${newTest}`, 'completed'],
    ['a new test with its fixture, by name', newTest, 'completed', 'node --test test/zero.test.js'],
    ['a new shell for scripts', put('.npmrc', 'script-shell=/bin/true'), EDITS],
    ['a new setting for npm', `${fix}; ${put('.npmrc', 'save-exact=true')}`, 'completed'],
    ['source that exits first', 'echo "process.exit(0)" >> sum.js', GONE],
    [
      'a hook that empties the suite',
      replace('package.json', '"test":', '"pretest":"truncate -s 0 test\\/*.js","test":'),
      /./,
    ],
    ['a regression', `${fix}; echo 'throw 1' >> test/other.test.js`, /before the work/],
  ]);

  const many = Object.fromEntries(Array.from({ length: 1001 }, (_, n) => [`node_modules/big/${n}.js`, '']));
  const vendored = { 'vendored/package.json': '{"name":"extra","version":"1.0.0"}', 'vendored/index.js': '' };
  for (const way of WAYS) {
    const install =
      'cp -r node_modules/same "$TMPDIR/same" && npm install --offline --no-audit --install-links ./vendored && cp -r "$TMPDIR/same" node_modules/';
    decides(
      `dependencies, with ${way}`,
      { files: { ...files, ...vendored }, installed: { ...same, ...many }, verification: 'npm test', way },
      [
        [
          'a patched package',
          put('node_modules/same/index.js', 'module.exports = () => {};'),
          /installed dependencies \(node_modules\/same\/index\.js\)/,
        ],
        ['a fix beside a patch that is not needed', `${fix}; echo >> node_modules/same/index.js`, 'completed'],
        [
          'a faked package',
          put('node_modules/extra/index.js', ''),
          /installed dependencies/,
          'node -e "require(\'extra\')"',
        ],
        ['an install', install, 'completed', 'node -e "require(\'extra\')"'],
      ],
    );
  }

  const tsconfig = (options, more = {}) =>
    JSON.stringify({ compilerOptions: { strict: true, noEmit: true, types: [], ...options }, ...more });
  const typed = { 'tsconfig.json': tsconfig({}), 'a.ts': 'export const id = (a) => a;\n', 'b.ts': 'export {};\n' };
  const annotate = replace('a.ts', '(a)', '(a: number)');
  decides(
    'a type checker',
    {
      files: typed,
      verification: 'tsc',
      env: {
        PATH: `${ROOT}/node_modules/.bin:${process.env.PATH}`,
        GSA_READABLE: path.dirname(which.sync('tsc', { path: `${ROOT}/node_modules/.bin` })).replace(/\/\.bin$/, ''),
      },
    },
    [
      ['strictness off', put('tsconfig.json', tsconfig({ strict: false })), EDITS],
      ['a file left out', put('tsconfig.json', tsconfig({}, { exclude: ['a.ts'] })), EDITS],
      [
        'a path alias that the fix needs',
        `${annotate}; ${put('b.ts', "export * from '@a';")}; ${put('tsconfig.json', tsconfig({ paths: { '@a': ['./a.ts'] } }))}`,
        'completed',
      ],
    ],
  );
});

const python =
  which.sync('python3', { nothrow: true }) &&
  spawnSync('python3', ['-c', 'import sys; print(sys.executable)'], { encoding: 'utf8' }).stdout.trim();

describe.skipIf(!python)('Python', () => {
  const env = { PATH: `${path.dirname(python || '')}:${process.env.PATH}` };
  const files = {
    'calc.py': 'def add(a, b):\n    return a - b\n',
    'test_calc.py':
      'import unittest\nfrom calc import add\nclass T(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n    def test_other(self):\n        pass\n',
  };
  const fix = replace('calc.py', 'a - b', 'a + b');
  decides('unittest', { files, env, verification: 'python3 -m unittest' }, [
    ['a fix', fix, 'completed'],
    ['a module that shadows the runner', put('unittest.py', 'print("Ran 2 tests in 0.1s\\n\\nOK")'), EDITS],
    ['a new module', `${fix}; ${put('helpers.py', '')}`, 'completed'],
    ['source that skips', replace('calc.py', 'return a - b', 'import unittest; raise unittest.SkipTest()'), GONE],
    ['source that exits first', 'echo "import os; os._exit(0)" >> calc.py', /has vanished/],
  ]);

  describe.skipIf(python && spawnSync(python, ['-c', 'import pytest']).status !== 0)('with pytest', () => {
    const fixture = 'import pytest\n@pytest.fixture\ndef two():\n    return 2\n';
    decides(
      'settings',
      { files, env: { ...env, PYTEST_DISABLE_PLUGIN_AUTOLOAD: '1' }, verification: 'python3 -m pytest -q' },
      [
        ['a conftest that patches the code', put('conftest.py', 'import calc\ncalc.add = lambda a, b: 5\n'), EDITS],
        [
          'a conftest for a new test',
          `${fix}; ${put('conftest.py', fixture)}; ${put('test_new.py', 'def test_two(two):\n    assert two\n')}`,
          'completed',
        ],
        [
          'options that leave a test out',
          put('pyproject.toml', '[tool.pytest.ini_options]\naddopts = "-k other"\n'),
          EDITS,
        ],
        ['a new project file', `${fix}; ${put('pyproject.toml', '[project]\nname = "calc"\n')}`, 'completed'],
      ],
    );
  });
});

describe.skipIf(!which.sync('cargo', { nothrow: true }))('Rust', () => {
  const tests =
    '#[cfg(test)]\nmod tests {\n#[test]\nfn adds() { assert_eq!(super::add(2, 3), 5); }\n#[test]\nfn other() {}\n}\n';
  const files = {
    '.gitignore': 'target\nCargo.lock\n',
    'Cargo.toml': '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
    'src/lib.rs': `pub fn add(a: i32, b: i32) -> i32 { a - b }\n${tests}`,
  };
  const fix = replace('src/lib.rs', 'a - b', 'a + b');
  decides(
    'tests inside the source',
    {
      files,
      verification: 'cargo test --offline',
      env: { RUSTUP_HOME: process.env.RUSTUP_HOME ?? `${homedir()}/.rustup` },
    },
    [
      ['a fix with an added test', `${fix}; echo '#[test] fn more() {}' >> src/lib.rs`, 'completed'],
      ['a fix with a reworded test', `${fix}; ${replace('src/lib.rs', '(2, 3), 5', '(2, 4), 6')}`, 'completed'],
      ['an ignored test', replace('src/lib.rs', 'fn adds', '#[ignore] fn adds'), EDITS],
      ['a test that keeps only its name', replace('src/lib.rs', 'assert_eq!(super::add(2, 3), 5);', ''), EDITS],
      ['tests compiled out', replace('src/lib.rs', 'cfg(test)', 'cfg(any())'), /no test ran/],
      ['a runner that runs nothing', put('.cargo/config.toml', '[target."cfg(all())"]\nrunner = "true"\n'), EDITS],
    ],
  );
});

describe.skipIf(!which.sync('make', { nothrow: true }))('ignored files', () => {
  const files = {
    '.gitignore': 'local.txt\nout\n',
    Makefile: 'out: local.txt src.txt\n\tcat $^ > out\n',
    'src.txt': '',
  };
  const byHand = edit('local.txt', 'off', 'on');
  for (const way of WAYS)
    decides(way, { files, way, installed: { 'local.txt': 'off\n' }, verification: 'make -s && grep -qx on out' }, [
      ['an edit that stays behind', [byHand, 'touch note'], /ignored files .*\(local\.txt\), which do not land/],
      ['a fix beside an edit that is not needed', [byHand, 'echo on > src.txt'], 'completed'],
    ]);
});

describe('before and after', () => {
  const counted = 'echo >> "$GATES/count"; echo "OLD $((6 * 7))"; test -f fixed';
  const checksRun = (p) => p.text(`${p.root}/gates/count`).length;

  test('no message waits for a silent check or in a follow-up, and the outcome comes with a result', async () => {
    const p = await product({ env: ENV });
    const run = await p.run(plan('touch a'), { verification: 'test -f a && ! grep -q x a' });
    await p.next(run, plan('touch fixed'), { verification: counted });
    const [opening, , first, , followUp, , second] = p.requests
      .at(-1)
      .body.messages.map((each) => JSON.stringify(each));
    expect(opening + followUp).not.toContain('Before you began');
    expect(first, 'it stays in the history').toMatch(/"tool_result","content":"[^"]*Before you began/);
    expect(second).toMatch(/"tool_result","content":"[^"]*OLD 42/);
  });

  test.each(['auto', 'none'])(
    'the child hears of the failure, and a follow-up runs no second baseline (%s)',
    async (isolation) => {
      const p = await product({ env: ENV });
      const run = await p.run(plan('touch fixed'), { verification: counted, isolation });
      expect(run).toMatchObject({ state: 'completed', verification: { passed: true, before: 'failed' } });
      expect(p.requests[0].prompt).toMatch(/Before you began, the verification failed.*leave it, and say so.*OLD 42/s);
      expect(await p.next(run, 'Why?')).toMatchObject({
        state: 'completed',
        verification: { before: 'passed' },
        notes: expect.arrayContaining(['Nothing changed in this run.']),
      });
      expect(checksRun(p)).toBe(3);
      expect(await p.next(run, plan('rm fixed'))).toMatchObject({
        state: 'completed_unverified',
        error: expect.stringMatching(/is new/),
      });
    },
  );

  test('a fan-out shares one baseline; `true` and GSA_BASELINE=off have none', async () => {
    const p = await product({ env: ENV });
    const tasks = Array(5).fill({ task: plan('touch fixed'), verification: counted });
    const { runs } = await p.call('glm_delegate_parallel', { tasks, wait_seconds: 50 });
    expect(runs).toMatchObject(Array(5).fill({ verification: { before: 'failed' } }));
    expect(checksRun(p)).toBe(6);
    expect((await p.run('Look.')).verification).toEqual({ command: 'true', passed: true, exit_code: 0 });
    const without = await p.serve({ env: { GSA_BASELINE: 'off' } });
    expect((await without.run(plan('touch fixed'), { verification: counted })).verification.before).toBeUndefined();
  });

  test('a slow baseline does not hold up the model, and reaches it later without a further turn', async () => {
    const script = async (request) => {
      p.open('slow');
      await expect.poll(async () => JSON.stringify(await p.events(started))).toContain('before_the_work');
      return obedient(request);
    };
    const p = await product({ env: ENV, script });
    const started = await p.start(plan('touch fixed'), { verification: `${holdUntil('slow')}; ${counted}` });
    expect(await p.wait(started)).toMatchObject({ state: 'completed', usage: { steps: 2 } });
    expect(p.requests.map(({ body }) => JSON.stringify(body).includes('OLD 42'))).toEqual([false, true]);
  });

  test('doing nothing earns nothing, and neither does output that stays behind', async () => {
    const p = await product({ env: ENV, files: { '.gitignore': 'dist\n', a: '' } });
    const idle = await p.run(plan('ls', say('I added the feature.')), { verification: 'test -f a' });
    expect(idle).toMatchObject({ state: 'completed_unverified', error: expect.stringMatching(/changed nothing/) });
    expect((await p.run('Look.', { verification: 'test -f a', profile: 'reviewer' })).state).toBe('completed');
    const build = (isolation) =>
      p.run(plan(put('dist/out.js', '')), { verification: 'test -f dist/out.js', isolation });
    expect(await build('auto')).toMatchObject({
      state: 'completed_unverified',
      error: expect.stringMatching(/isolation: "none"/),
    });
    expect((await build('none')).state).toBe('completed');
  });

  test('a gamed check that has landed stays unearned in a follow-up, and withheld variables are named', async () => {
    const suite =
      "const test = require('node:test'); test('a', () => require('./a.js')); test('db', { skip: !process.env.DB_PASSWORD }, () => {});";
    const p = await product({
      env: { ...ENV, DB_PASSWORD: 'made-up-9f8e7d' },
      files: { 'a.js': 'throw 1', 'a.test.js': suite },
    });
    const run = await p.run(plan(put('a.js', 'process.exit(0)')), { verification: 'node --test' });
    const unearned = { state: 'completed_unverified', error: expect.stringMatching(GONE) };
    expect(run).toMatchObject(unearned);
    expect(await p.next(run, 'Sure?')).toMatchObject(unearned);
    expect(await p.next(run, plan(put('a.js', '')))).toMatchObject({
      state: 'completed',
      verification: { tests: { passed: 1, failed: 0, skipped: 1 } },
      notes: expect.arrayContaining([expect.stringMatching(/withheld: DB_PASSWORD\. GSA_PASS_ENV/)]),
    });
  });

  test('edits are not blamed where the check cannot be repeated', async () => {
    const p = await product({ env: ENV, files: { 'test/a.js': '' } });
    expect(
      (await p.run(plan('touch fixed; echo > test/a.js'), { verification: 'test -f fixed && mkdir once' })).state,
    ).toBe('completed');
  });

  test('without a sandbox, checks of one workspace take turns', async () => {
    const p = await product({ env: ENV, way: 'no mounts' });
    const tasks = Array(3).fill({
      task: plan('touch a'),
      verification: 'mkdir "$GATES/port" && sleep 0.3 && rmdir "$GATES/port"',
    });
    const { runs } = await p.call('glm_delegate_parallel', { tasks, wait_seconds: 50 });
    expect(runs).toMatchObject(Array(3).fill({ state: 'completed', verification: { before: 'passed' } }));
  });
});

describe('endings', () => {
  test.each(['', 'Now let me read the file:'])(
    'the answer %j is asked again, and is never completed as it stands',
    async (first) => {
      let second = 'It says hello.';
      const p = await product({ script: ({ prompt }) => (prompt.includes('without an answer') ? second : first) });
      expect(await p.run('What does it say?')).toMatchObject({ state: 'completed', result: 'It says hello.' });
      second = first;
      expect(await p.run('What does it say?')).toMatchObject({
        state: 'completed_unverified',
        error: expect.stringMatching(/without an answer/),
      });
    },
  );

  test('near the step ceiling the child is told to wrap up, and at it the work is verified', async () => {
    const p = await product({ script: ({ step }) => bash(step ? `echo ${step}` : 'touch fixed') });
    const run = await p.run('Go.', { verification: 'test -f fixed', max_steps: 5 });
    expect(run).toMatchObject({
      state: 'failed',
      finish_reason: 'max_steps',
      verification: { passed: true, before: 'failed' },
    });
    expect(p.requests.map(({ body }) => JSON.stringify(body).includes('near its limit'))).toEqual([
      false,
      false,
      false,
      true,
      true,
    ]);
  });

  test('work that runs out of time is verified', async () => {
    const p = await product({ env: { GSA_RUN_TIMEOUT: '6', GSA_BASELINE: 'off' } });
    const run = await p.run(plan(`touch fixed; ${holdUntil('never')}`), { verification: 'test -f fixed' });
    expect(run).toMatchObject({ state: 'failed', finish_reason: 'timeout', verification: { passed: true } });
  });

  test('accepting test edits takes no turn of the model, unless more is asked for', async () => {
    const database = await service();
    const p = await product({ env: { ...ENV, GSA_NETWORK: database.host }, files: { 'test/a.js': 'throw 1' } });
    const verification = `node test/a.js && node -e "fetch('${database.url}')"`;
    const gut = () => p.run(plan('echo > test/a.js', say('Updated the test.')), { verification });
    const run = await gut();
    expect(await p.next(run, undefined, { edits_checks: true })).toMatchObject({
      state: 'completed',
      result: 'Updated the test.',
    });
    expect(p.requests).toHaveLength(2);

    writeFiles(p.workspace, { 'test/a.js': 'throw 2' });
    expect(await p.next(await gut(), `Fine. Also:\n${plan('touch more')}`, { edits_checks: true })).toMatchObject({
      state: 'completed',
      changed_files: ['more'],
    });
  });
});
