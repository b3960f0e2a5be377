import { type Changeset, combine } from '../../changes/edits.ts';
import { toText } from '../../changes/raw-path.ts';
import type { Step, Work } from '../../store/ledger.ts';
import { isRunnerSetting } from '../../verify/checks/settings.ts';
import { isTestFile } from '../../verify/checks/test-files.ts';

/** The net work that a pass is judged on. To an agent that edits it, a check that others added is an existing one. */
export function judgedWork(steps: (Step & Partial<Work>)[], command: string): Changeset {
  const lastEditedIn = new Map(steps.flatMap(({ edits }, index) => edits.map(({ path }) => [path, index] as const)));
  const isCheck = (file: string) => (isTestFile(file) || command.includes(file)) && !isRunnerSetting(file);
  return combine(
    steps.map(({ isCarried, edits, folders }, index) => ({
      edits: edits.filter(
        ({ path, from }) => !(isCarried && !from && lastEditedIn.get(path) !== index && isCheck(toText(path))),
      ),
      folders,
    })),
  );
}
