import type { TestSummary } from '../store/records.ts';

type Counts = Pick<TestSummary, 'passed' | 'failed' | 'skipped'>;
type Outcome = keyof Counts;

/** A summary, with the names of the tests that passed where the runner lists them all. */
export interface ReadSummary extends TestSummary {
  passedNames?: string[];
}

interface Runner {
  /** A count for each summary in the output. */
  counts(output: string): Counts[];
  /** Patterns whose first group is a test's name. */
  names?: Partial<Record<Outcome, RegExp>>;
  /** Whether it would print no counts if all passed. */
  isQuiet?(output: string): boolean;
  /** Whether its counts are not of single tests. */
  isRough?(output: string): boolean;
}

const STORED_NAMES = 100;
const NONE: Counts = { passed: 0, failed: 0, skipped: 0 };

const all = (text: string, pattern: RegExp) => [...text.matchAll(pattern)];
const sum = (text: string, pattern: RegExp) =>
  all(text, pattern).reduce((total, [, count]) => total + Number(count), 0);

/** Reads lines such as `1 failed, 2 passed, 1 skipped`. */
const worded = (line: RegExp) => (output: string) =>
  all(output, line).map(([text]) => ({
    passed: sum(text, /(\d+) (?:passed|xpassed)/g),
    failed: sum(text, /(\d+) (?:failed|errors?\b|timed out)/g),
    skipped: sum(text, /(\d+) (?:skipped|ignored|todo|xfailed)/g),
  }));

/** For runners that give a total, and those that did not pass. */
const outOf = (total: number, failed: number, skipped: number): Counts => ({
  passed: Math.max(0, total - failed - skipped),
  failed: Math.min(total, failed),
  skipped,
});

const RUNNERS: Record<string, Runner> = {
  node: {
    counts: (output) =>
      all(output, /(?:#|ℹ) tests \d+\n(?:.*(?:#|ℹ) [a-z]+ \d+\n){3,6}/g).map(([text]) => ({
        passed: sum(text, / pass (\d+)/g),
        failed: sum(text, / (?:fail|cancelled) (\d+)/g),
        skipped: sum(text, / (?:skipped|todo) (\d+)/g),
      })),
    names: {
      passed: /^ *(?:ok \d+ -|✔) (?!.*# (?:SKIP|TODO))(.+?)(?: \([\d.]+ms\))?$/gm,
      failed: /^ *(?:not ok \d+ -|✖) (?!.*# TODO|failing tests:)(.+?)(?: \([\d.]+ms\))?$/gm,
    },
  },
  vitest: {
    counts: worded(/\bTests {2,}(?:no tests|\d+ [a-z]+.*\(\d+\))|^No test files found/gm),
    names: { failed: /^ FAIL {2}.* > (.+)$/gm },
  },
  jest: {
    counts: worded(/\bTests: +.*\d+ total$|^No tests found/gm),
    names: { failed: /^ {2}● (?!Console|Test suite)(.+)$/gm },
  },
  mocha: {
    counts: (output) =>
      all(output, / {2}\d+ passing(?: \(\w+\))?$(?:\n.* {2}\d+ (?:pending|failing)$)*/gm).map(([text]) => ({
        passed: sum(text, /(\d+) passing/g),
        failed: sum(text, /(\d+) failing/g),
        skipped: sum(text, /(\d+) pending/g),
      })),
  },
  pytest: {
    counts: worded(/^(?:=+ )?(?:no tests ran|\d+ [a-z ]+(?:, \d+ [a-z ]+)*) in [\d.]+s(?: \([\d:]+\))?(?: =+)?$/gm),
    names: { failed: /^FAILED \S+?::(\S+)/gm },
  },
  unittest: {
    counts: (output) =>
      all(output, /^Ran (\d+) tests? in [\d.]+s\n+(?:OK|FAILED|NO TESTS RAN).*/gm).map(([text, total]) =>
        outOf(
          Number(total),
          sum(text, /(?<!expected )(?:failures|errors)=(\d+)/g),
          sum(text, /(?:skipped|expected failures)=(\d+)/g),
        ),
      ),
    names: { failed: /^(?:FAIL|ERROR): (\w+) \(/gm },
  },
  go: {
    counts(output) {
      const packages = all(output, /^(ok|FAIL|\?) *\t\S+(?:\t| \[)(.*)/gm);
      if (packages.length === 0) return [];
      const tests = (word: string) => all(output, new RegExp(`^ *--- ${word}: `, 'gm')).length;
      // Without -v, a package that passes names none of its tests, so it counts as one.
      const passing = packages.filter(([, word, rest]) => word === 'ok' && !rest?.includes('[no tests to run]')).length;
      return [
        { passed: /^=== RUN/m.test(output) ? tests('PASS') : passing, failed: tests('FAIL'), skipped: tests('SKIP') },
      ];
    },
    names: { passed: /^ *--- PASS: (\S+)/gm, failed: /^ *--- FAIL: (\S+)/gm },
    isRough: (output) => !/^=== RUN/m.test(output),
  },
  cargo: {
    counts: worded(/^test result: \w+\. \d+ passed.*|^ +Summary \[.*\] +\d+(?:\/\d+)? tests? run: .*/gm),
    names: {
      passed: /^test (?:\S+::)?(\w+)(?: - should panic)? \.\.\. ok$/gm,
      failed: /^test (?:\S+::)?(\w+)(?: - should panic)? \.\.\. FAILED$/gm,
    },
  },
  maven: {
    counts(output) {
      const totals = all(
        output,
        /Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)(?:, Flakes: \d+)?$/gm,
      );
      if (totals.length === 0) return /^\[INFO\] (?:No tests to run|Tests are skipped)\./m.test(output) ? [NONE] : [];
      return totals.map(([, total, failures, errors, skipped]) =>
        outOf(Number(total), Number(failures) + Number(errors), Number(skipped)),
      );
    },
    isQuiet: (output) => !/^\[INFO\]/m.test(output),
  },
  gradle: {
    counts(output) {
      const totals = all(output, /^(\d+) tests? completed.*/gm);
      const tasks = all(output, /^> Task \S*:test(?: (\S+))?$/gm);
      if (tasks.length > 0 && tasks.every(([, outcome = '']) => /SKIPPED|NO-SOURCE/.test(outcome))) return [NONE];
      return totals.map(([text, total]) =>
        outOf(Number(total), sum(text, /(\d+) failed/g), sum(text, /(\d+) skipped/g)),
      );
    },
    isQuiet: () => true,
  },
  rspec: {
    counts: (output) =>
      all(output, /^(\d+) examples?, (\d+) failures?(?:, (\d+) pending)?/gm).map(([, total, failed, pending = 0]) =>
        outOf(Number(total), Number(failed), Number(pending)),
      ),
  },
};

/** Node names a file or a suite as it does a test. A file is named only while it has no test of its own. */
const isFileName = (name: string) => /\.[cm]?[jt]sx?$/.test(name);

/** Adds up the summaries that known test runners have printed. Gives nothing if there is none. */
export function readSummary(text: string): ReadSummary | undefined {
  // No runner writes such long lines, and the patterns would be slow on them.
  const output = `${text.replaceAll('\r\n', '\n').replace(/^(.{500}).+/gm, '$1')}\n`;
  const found = Object.values(RUNNERS).flatMap((runner) => {
    const counts = runner.counts(output);
    return counts.length > 0 ? { runner, counts } : [];
  });
  if (found.length === 0) return undefined;
  const total = (outcome: Outcome) =>
    found.flatMap(({ counts }) => counts).reduce((n, counts) => n + counts[outcome], 0);
  const names = (outcome: Outcome) =>
    found
      .flatMap(({ runner }) => (runner.names?.[outcome] ? all(output, runner.names[outcome]) : []))
      .map(([, name = '']) => name);

  const isRough = found.some(({ runner }) => runner.isRough?.(output));
  const passedNames = names('passed');
  return {
    passed: total('passed'),
    failed: total('failed'),
    skipped: total('skipped'),
    failedNames: [...new Set(names('failed'))].filter((name) => !isFileName(name)).slice(0, STORED_NAMES),
    passedNames: !isRough && passedNames.length >= total('passed') ? passedNames : undefined,
    isRough: isRough || undefined,
    isQuiet: found.some(({ runner }) => runner.isQuiet?.(output)) || undefined,
  };
}
