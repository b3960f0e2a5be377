// Each file in `outputs` is a run of two passing tests, a failing and a skipped one. Maven's and Gradle's were written
// from their formats, and the rest were captured.
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readSummary } from '../../src/verify/summary.ts';
import { unearned } from '../../src/verify/verdict.ts';

const folder = path.join(import.meta.dirname, 'outputs');
const outputs = Object.fromEntries(
  readdirSync(folder).map((name) => [path.parse(name).name, readFileSync(path.join(folder, name), 'utf8')]),
);
const NAMING = ['node-tap', 'node-spec', 'vitest', 'jest', 'pytest', 'unittest', 'go', 'cargo'];

test.each(Object.keys(outputs))("reads %s's summary, also with CRLF", (runner) => {
  const expected = {
    passed: 2,
    failed: 1,
    skipped: 1,
    failedNames: NAMING.includes(runner) ? [expect.stringMatching(/bad$/i)] : [],
  };
  expect(readSummary(outputs[runner])).toMatchObject(expected);
  expect(readSummary(outputs[runner].replaceAll('\n', '\r\n'))).toMatchObject(expected);
});

test('summaries add up, whatever lies between them', () => {
  const noise = fc.array(fc.string({ maxLength: 600 }), { maxLength: 5 }).map((lines) => lines.join('\n'));
  fc.assert(
    fc.property(
      fc.array(fc.tuple(fc.constantFrom(...Object.values(outputs)), noise), { minLength: 1, maxLength: 4 }),
      (parts) => {
        const { length } = parts;
        expect(readSummary(parts.flat().join('\n'))).toMatchObject({
          passed: 2 * length,
          failed: length,
          skipped: length,
        });
      },
    ),
    { seed: 12 },
  );
});

test.each(['', 'All 5 checks passed', 'Found 0 errors in 3 files', 'ok', 'built 12 modules in 1.2s', 'Tests: fine'])(
  '%j is no summary',
  (text) => {
    expect(readSummary(text)).toBeUndefined();
  },
);

test.each([
  '===== no tests ran in 0.01s =====',
  'Ran 0 tests in 0.000s\n\nOK',
  'No test files found, exiting with code 0',
  'No tests found, exiting with code 0',
  '  0 passing (1ms)',
  'ok  \texample.com/a\t0.002s [no tests to run]',
  '?   \texample.com/a\t[no test files]',
  '[INFO] Tests are skipped.',
  '> Task :test NO-SOURCE',
  '0 examples, 0 failures',
])('%j earns nothing', (text) => {
  expect(unearned(undefined, readSummary(text), false)).toMatch(/no test ran/);
});

test.each([
  ['Gradle', outputs.gradle, '> Task :test\n\nBUILD SUCCESSFUL in 1s'],
  ['quiet Maven', '[ERROR] Tests run: 4, Failures: 1, Errors: 0, Skipped: 0', ''],
  [
    'Go without -v',
    '--- FAIL: TestA (0.00s)\n--- FAIL: TestB (0.00s)\nFAIL\texample.com/a\t0.002s',
    'ok  \texample.com/a\t(cached)',
  ],
])('%s may say less when all tests pass', (_, before, after) => {
  expect(unearned({ passed: false, tests: readSummary(before) }, readSummary(after), false)).toBeUndefined();
});
