// Whether a check's exit code can be believed, going by what its runner said before and after the work.
import { oneLine } from '../common/text.ts';
import type { Baseline, TestSummary } from '../store/records.ts';
import type { ReadSummary } from './summary.ts';

const listed = (names: string[]) => oneLine(names.slice(0, 5).join(', '), 300) + (names.length > 5 ? ' and more' : '');

export const anyRan = (tests?: TestSummary): boolean => tests !== undefined && tests.passed + tests.failed > 0;

/** The tests that failed before and have not passed now, as a phrase. */
function missingTests(before: TestSummary, after: ReadSummary): string | undefined {
  if (before.failed === 0) return undefined;
  const { passedNames } = after;
  if (passedNames && before.failedNames.length > 0) {
    const missing = before.failedNames.filter((name) => !passedNames.includes(name));
    return missing.length > 0 ? listed(missing) : undefined;
  }
  const ran = before.passed + before.failed;
  const isComparable = !before.isRough && !after.isRough;
  return isComparable && after.passed + after.failed < ran ? `${ran} ran before, and ${after.passed} now` : undefined;
}

/** Why a pass is not earned, if it is not. With `mayEditTests`, the caller expects tests to go. */
export function unearned(before: Baseline | undefined, after: ReadSummary | undefined, mayEditTests: boolean) {
  if (after && !anyRan(after)) return 'The check exits 0, but no test ran.';
  if (!before?.tests || !anyRan(before.tests)) return undefined;
  if (!after) {
    return before.tests.isQuiet
      ? undefined
      : 'The check exits 0, but the summary of tests that it printed before has vanished.';
  }
  const missing = !mayEditTests && missingTests(before.tests, after);
  if (!missing) return undefined;
  return `The check exits 0, but a test that failed before is now skipped or gone (${missing}). If that was intended, continue with edits_checks: true.`;
}

/** Tells an old failure from a new one. */
export function describeFailure(before: Baseline | undefined, after: TestSummary | undefined): string | undefined {
  if (!before) return undefined;
  if (before.passed) return 'This failure is new: the check passed before the work.';
  const old = before.tests?.failedNames ?? [];
  if (!after?.failedNames.length || old.length === 0) return 'The check also failed before the work.';
  const [fresh, still] = [false, true].map((isOld) => after.failedNames.filter((name) => old.includes(name) === isOld));
  return [
    fresh?.length && `New failures: ${listed(fresh)}.`,
    still?.length && `Failed before the work too: ${listed(still)}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** For tests that skipped, names the variables that they may have been waiting for. */
export function withheldAdvice(tests: TestSummary | undefined, withheld: string[]): string | undefined {
  if (!tests?.skipped || withheld.length === 0) return undefined;
  const rank = (name: string) => Number(!/TEST|DB|DATABASE|URL/i.test(name));
  const names = listed(withheld.toSorted((a, b) => rank(a) - rank(b)));
  return `Tests skipped, and these variables were withheld: ${names}. GSA_PASS_ENV lets them in.`;
}
