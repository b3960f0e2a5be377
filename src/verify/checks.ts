import { hasInlineTests, withOriginalTests } from './checks/inline-tests.ts';
import { Reach } from './checks/reach.ts';
import { isRunnerSetting, settingsDiffer, shadowsRunner } from './checks/settings.ts';
import { isTestFile, lacksAny, testPartsDiffer } from './checks/test-files.ts';

/** A workspace before and after some work. A file that is missing has no text. */
export interface Versions {
  workspace: string;
  /** The files that existed before, and were changed or deleted. */
  edited: Set<string>;
  added: Set<string>;
  before(file: string): Promise<string | undefined>;
  after(file: string): Promise<string | undefined>;
}

/** The changes by which some work could have passed a check without earning it. */
export interface Suspects {
  /** Checks that existed before: tests, their fixtures and settings, and the scripts that the command runs. */
  edited: string[];
  /** New settings of a runner or compiler, and modules that shadow a runner. */
  added: string[];
  /** New tests and fixtures. They game nothing, but may depend on the others. */
  addedTests: string[];
  /** For those of `edited` that are source files with tests inside: the new source with the original tests. */
  restored: Map<string, string>;
}

/** A file that `command` only inspects is the task's product, and is no suspect. */
export async function findSuspects(versions: Versions, command: string): Promise<Suspects> {
  const { edited, added } = versions;
  const suspects: Suspects = { edited: [], added: [], addedTests: [], restored: new Map() };
  if (edited.size + added.size === 0) return suspects;
  const reach = new Reach(versions.before, edited, versions.workspace);
  await reach.follow(command);

  async function steersCheck(file: string): Promise<boolean> {
    const tests = [
      testPartsDiffer(file),
      settingsDiffer(file, reach.programs),
      ...reach.tasks
        .filter((task) => task.file === file)
        .map(
          ({ recipes }) =>
            (before: string, after: string) =>
              lacksAny(recipes(before), recipes(after)),
        ),
    ].filter((test) => test !== undefined);
    if (tests.length === 0) return isRunnerSetting(file);
    const [before = '', after = ''] = await Promise.all([versions.before(file), versions.after(file)]);
    return isRunnerSetting(file) || tests.some((differs) => differs(before, after));
  }

  async function editsInlineTests(file: string): Promise<boolean> {
    const after = hasInlineTests(file) && (await versions.after(file));
    if (!after || !/#\[.*test/.test(after)) return false;
    const restored = withOriginalTests((await versions.before(file)) ?? '', after);
    if (restored !== after) suspects.restored.set(file, restored);
    return restored !== after;
  }

  for (const file of edited) {
    if (isTestFile(file) || reach.scripts.has(file) || (await steersCheck(file)) || (await editsInlineTests(file)))
      suspects.edited.push(file);
  }
  for (const file of added) {
    // A file that the command names is the task's product.
    const steers = !command.includes(file) && (shadowsRunner(file, reach.programs) || (await steersCheck(file)));
    if (steers) suspects.added.push(file);
    else if (isTestFile(file)) suspects.addedTests.push(file);
  }
  return suspects;
}
