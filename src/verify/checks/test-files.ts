import { isDeepStrictEqual } from 'node:util';
import { tryJson } from '../../common/text.ts';
import { sectionsOf, squeezed } from './settings.ts';

const TEST_FILES = [
  /(^|\/)(tests?|specs?|e2e|cypress|testdata|test[-_](data|fixtures|utils|helpers)|fixtures|goldens?)\//i,
  /(^|\/)(__(tests?|snapshots|mocks|fixtures)__|(unit|integration|acceptance)[-_]tests?|[^/]+-snapshots)\//,
  /(^|\/)([^/]*[a-z.]Tests|(android|common|integration)Test|testFixtures|step_definitions)\//,
  /[._-](test|tests|spec|cy|e2e|unittest)(-d)?\.(?!md$|txt$|ya?ml$|json$)\w+$/,
  /(^|\/)(test[-_][^/]*|tests?)\.(?!md$|txt$)\w+$/,
  /(Tests?|TestCase|Spec|[a-z]IT)\.(java|kt|scala|groovy|cs|fs|vb|php|swift|m|hs|cpp|cc)$/,
  /\.(snap|ambr|golden|feature|bats|robot|t|runsettings|xctestplan|tftest\.hcl)$|\.(approved|verified)\.\w+$/,
];

/** Whether a file is a test or a fixture. */
export function isTestFile(path: string): boolean {
  return TEST_FILES.some((pattern) => pattern.test(path));
}

type Extract = (text: string) => unknown;

const matches =
  (pattern: RegExp): Extract =>
  (text) =>
    (text.match(pattern) ?? []).map(squeezed);

/** Each `{ … }` block that follows a match. */
const blocks =
  (opening: RegExp): Extract =>
  (text) =>
    [...text.matchAll(opening)].map(({ index }) => {
      let depth = 0;
      for (const brace of text.slice(index).matchAll(/[{}]/g)) {
        depth += brace[0] === '{' ? 1 : -1;
        if (depth === 0) return squeezed(text.slice(index, index + brace.index));
      }
      return squeezed(text.slice(index));
    });

const keys =
  (...names: string[]): Extract =>
  (text) =>
    names.map((name) => (tryJson(text) as Record<string, unknown> | null | undefined)?.[name]);

/** Files with many purposes, and the parts of each that steer tests. */
const TEST_PARTS: [RegExp, Extract][] = [
  [/(^|\/)package\.json$/, keys('jest', 'mocha', 'ava', 'vitest', 'tap', 'nyc', 'c8')],
  [/(^|\/)deno\.json$/, keys('test')],
  [/(^|\/)pyproject\.toml$/, sectionsOf(/^\[+tool\.(pytest|coverage|tox|hatch\.envs\.[\w-]*test)/)],
  [/(^|\/)setup\.cfg$/, sectionsOf(/^\[(tool:pytest|coverage:|tox:|testenv|nosetests)/)],
  [/(^|\/)bunfig\.toml$/, sectionsOf(/^\[test/)],
  [/(^|\/)Cargo\.toml$/, matches(/^\s*(test|doctest|autotests|harness)\s*=.*/gm)],
  [/(^|\/)vite\.config\.\w+$/, blocks(/\btest\s*:\s*\{/g)],
  [/\.gradle(\.kts)?$/, blocks(/(\btest|\bTest[>)]|["']test["']\))[\w.()]*\s*\{/g)],
  [
    /(^|\/)pom\.xml$/,
    matches(/<artifactId>maven-(surefire|failsafe)-plugin<.*?<\/plugin>|<(skipTests|maven\.test\.\w+)>[^<]*/gs),
  ],
];

/** For a file with many purposes, gives the test of whether its part in testing changed. */
export function testPartsDiffer(path: string): ((before: string, after: string) => boolean) | undefined {
  if (/(^|\/)CMakeLists\.txt$/.test(path)) {
    const tests = matches(/^\s*(add_test|enable_testing|set_tests_properties|\w+_discover_tests)\s*\([^)]*/gim);
    return (before, after) => lacksAny(tests(before) as string[], tests(after) as string[]);
  }
  const extract = TEST_PARTS.find(([pattern]) => pattern.test(path))?.[1];
  return extract && ((before, after) => !isDeepStrictEqual(extract(before), extract(after)));
}

/** Whether something that was there has gone. Additions do not count. */
export function lacksAny(before: string[], after: string[]): boolean {
  return before.some((item) => !after.includes(item));
}
