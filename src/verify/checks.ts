import { Reach } from './checks/reach.ts';
import { configures, isTestFile, lacksAny, testPartsDiffer } from './checks/test-files.ts';

/** A workspace before and after some work. A file that is missing has no text. */
export interface Versions {
  workspace: string;
  /** The files that existed before, and were changed or deleted. */
  edited: Set<string>;
  before(file: string): Promise<string | undefined>;
  after(file: string): Promise<string | undefined>;
}

/**
 * The checks that existed before a run and that it edited or deleted: tests, their fixtures and configuration, and
 * the scripts that `command` runs. A file that the command only inspects is the task's product and does not count.
 */
export async function checksChanged(versions: Versions, command: string): Promise<string[]> {
  const { edited } = versions;
  if (edited.size === 0) return [];
  const reach = new Reach(versions.before, edited, versions.workspace);
  await reach.follow(command);

  const checks: string[] = [];
  for (const file of edited) {
    if (isTestFile(file) || reach.scripts.has(file) || configures(file, reach.programs)) {
      checks.push(file);
      continue;
    }
    const partsDiffer = testPartsDiffer(file);
    const tasks = reach.tasks.filter((task) => task.file === file);
    if (!partsDiffer && tasks.length === 0) continue;
    const [before = '', after = ''] = await Promise.all([versions.before(file), versions.after(file)]);
    if (partsDiffer?.(before, after) || tasks.some(({ recipes }) => lacksAny(recipes(before), recipes(after)))) {
      checks.push(file);
    }
  }
  return checks;
}
