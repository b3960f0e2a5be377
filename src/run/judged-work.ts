import { type Changeset, combine } from '../changes/edits.ts';
import { toText } from '../changes/raw-path.ts';
import type { Step, Work } from '../store/ledger.ts';
import { isRunnerSetting } from '../verify/checks/settings.ts';
import { isTestFile } from '../verify/checks/test-files.ts';

/** The net work that a pass is judged on. To an agent that edits it, a check that others added is an existing one. */
export function judgedWork(steps: (Step & Partial<Work>)[], command: string): Changeset {
  const own = new Set(steps.flatMap((step) => (step.isCarried ? [] : step.edits.map(({ path }) => path))));
  const isCheck = (file: string) => (isTestFile(file) || command.includes(file)) && !isRunnerSetting(file);
  return combine(
    steps.map(({ isCarried, edits, folders }) => ({
      edits: edits.filter(({ path, from }) => !(isCarried && !from && own.has(path) && isCheck(toText(path)))),
      folders,
    })),
  );
}
