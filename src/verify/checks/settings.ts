// Files that decide how a check runs without being tests.
import { isDeepStrictEqual } from 'node:util';

/** Settings and hooks that a runner, or what starts it, picks up by name. */
const RUNNER_SETTINGS = [
  /(^|\/)(vitest|jest|playwright|cypress|karma|ava|wdio|nyc|web-test-runner)[.-](config|conf|setup|workspace|preset)[\w.-]*$/,
  /(^|\/)(\.(mocharc|nycrc|c8rc|taprc)[\w.]*|setupTests\.\w+|jasmine\.json|\.rspec(-local)?|\.simplecov|nextest\.toml)$/,
  /(^|\/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc|dart_test\.yaml|testng\.xml)$/,
  /(^|\/)((phpunit|behat|codeception)[\w.]*\.(xml|ya?ml|dist)|CTest\w*\.cmake|junit-platform\.properties)$/,
  /(^|\/)(\.npmrc|\.yarnrc(\.yml)?|(site|user)customize\.py|\.cargo\/config(\.toml)?|\.mvn\/\w+\.config|GNUmakefile)$/,
  /(^|\/)__mocks__\//,
];

export const isRunnerSetting = (file: string): boolean => RUNNER_SETTINGS.some((pattern) => pattern.test(file));

/** `python -m` looks in the working folder first, so a module there takes the place of the runner's. */
export function shadowsRunner(file: string, programs: Set<string>): boolean {
  const module = /(?:^|\/)(\w+)(?:\.py|\/__(?:init|main)__\.py)$/.exec(file)?.[1] ?? '';
  const isChecker = /^(_?pytest|pluggy|unittest|doctest|nose2|coverage|mypy|flake8|pylint|ruff|tox)$/.test(module);
  return isChecker && [...programs].some((program) => /^(py|uv$|tox$|coverage$)/.test(program));
}

type Differs = (before: string, after: string) => boolean;

export const squeezed = (text: string) => text.replace(/\s+/g, ' ').trim();
const found = (pattern: RegExp, text: string) => (text.match(pattern) ?? []).map(squeezed);

/** The sections of a TOML or INI file whose header matches, without comments. */
export const sectionsOf = (header: RegExp) => (text: string) =>
  text
    .split(/^(?=\[)/m)
    .filter((section) => header.test(section))
    .map((section) => squeezed(section.replace(/^\s*[#;].*/gm, '')));

const anyChange: Differs = () => true;
const inSections =
  (header: RegExp): Differs =>
  (before, after) =>
    !isDeepStrictEqual(sectionsOf(header)(before), sectionsOf(header)(after));

/** Whether something that `strict` finds has gone, or something that `lax` finds has come. */
const loosens =
  (strict: RegExp, lax: RegExp): Differs =>
  (before, after) =>
    found(strict, before).some((each) => !found(strict, after).includes(each)) ||
    found(lax, after).some((each) => !found(lax, before).includes(each));

const TS_STRICTNESS = String.raw`"(?:strict\w*|no[A-Z]\w+|exactOptional\w+|useUnknown\w+|checkJs|alwaysStrict)"\s*:\s*`;
const loosensTypeScript: Differs = (before, after) => {
  const strict = new RegExp(`(?!"no(?:Check|Emit|Lib)")${TS_STRICTNESS}true|"extends"\\s*:\\s*"[^"]*"`, 'g');
  const lax = new RegExp(`${TS_STRICTNESS}false|"(?:noCheck|skip\\w+|suppress\\w+|allowUn\\w+)"\\s*:\\s*true`, 'g');
  const list = (keys: string, text: string) =>
    found(/"[^"]*"/g, found(new RegExp(`"(?:${keys})"\\s*:\\s*\\[[^\\]]*`, 'g'), text).join());
  const [had, has] = [list('include|files|references', before), list('include|files|references', after)];
  const narrows = had.length > 0 ? had.some((each) => !has.includes(each)) : has.length > 0;
  return (
    narrows ||
    list('exclude', after).some((each) => !list('exclude', before).includes(each)) ||
    loosens(strict, lax)(before, after)
  );
};

/** A linter's or compiler's settings are a check only when the command runs that program. */
const TOOL_SETTINGS: [programs: RegExp, file: RegExp, differs: Differs][] = [
  [/^eslint$/, /^(\.eslint(rc|ignore)[\w.]*|eslint\.config\.\w+)$/, anyChange],
  [/^biome$/, /^biome\.jsonc?$/, anyChange],
  [/^(tsc|tsgo|vue-tsc|svelte-check|next|ts-node|jest)$/, /^[jt]sconfig[\w.-]*\.json$/, loosensTypeScript],
  [/^next$/, /^next\.config\.\w+$/, loosens(/(?!)/g, /ignore(BuildErrors|DuringBuilds)\s*:\s*true/g)],
  [/^ruff$/, /^\.?ruff\.toml$/, anyChange],
  [/^mypy$/, /^\.?mypy\.ini$/, anyChange],
  [/^(based)?pyright$/, /^pyrightconfig\.json$/, anyChange],
  [/^flake8$/, /^\.flake8$/, anyChange],
  [/^pylint$/, /^\.?pylintrc$/, anyChange],
  [
    /^(mypy|ruff|(based)?pyright|flake8|pylint)$/,
    /^(pyproject\.toml|setup\.cfg)$/,
    inSections(/^\[+(tool\.)?(mypy|ruff|(based)?pyright|flake8|pylint)/),
  ],
  [/^rubocop$/, /^\.rubocop\w*\.yml$/, anyChange],
  [/^golangci-lint$/, /^\.golangci\.\w+$/, anyChange],
  [/^cargo$/, /^\.?clippy\.toml$/, anyChange],
  [
    /^cargo$/,
    /^Cargo\.toml$/,
    loosens(
      /[\w-]+\s*=\s*"(deny|forbid)"|overflow-checks\s*=\s*true/g,
      /[\w-]+\s*=\s*"allow"|(overflow-checks|debug-assertions)\s*=\s*false/g,
    ),
  ],
  [
    /^(g?make|cmake|ctest|mvnw?|gradlew?)$/,
    /^((GNU)?[Mm]akefile|CMakeLists\.txt|pom\.xml|build\.gradle(\.kts)?)$/,
    loosens(/-W(error|all|extra)[\w=-]*|-pedantic-errors|-fsanitize=\S+/g, /-Wno-\S+|\s-w\b|-fpermissive|-DNDEBUG/g),
  ],
];

/** For the settings of a program that the command runs, gives the test of whether a change may have loosened them. */
export function settingsDiffer(file: string, programs: Set<string>): Differs | undefined {
  const name = file.slice(file.lastIndexOf('/') + 1);
  const tests = TOOL_SETTINGS.filter(
    ([tools, pattern]) => pattern.test(name) && [...programs].some((program) => tools.test(program)),
  );
  return tests.length > 0 ? (before, after) => tests.some(([, , differs]) => differs(before, after)) : undefined;
}
