import type { Ending } from '../store/records.ts';
import type { Finding } from './examine.ts';
import { repairPrompt } from './prompts.ts';
import type { Run } from './run.ts';
import type { TurnResult } from './turn.ts';

const ONLY_WITH_EDITS =
  'Verification passes only with the edits to checks_changed, and fails with the originals. ' +
  'If those edits were intended, continue with edits_checks: true.';

export interface Steps {
  turn(prompt: string): Promise<TurnResult>;
  examine(): Promise<Finding>;
  /** Whether one more round of repair is allowed, after this many. */
  mayRepair(rounds: number): boolean;
}

/** After the first turn: verifies, and goes on for as long as there is a message to answer or a failure to repair. */
export async function verifyAndRepair(run: Run, { turn, examine, mayRepair }: Steps): Promise<Ending> {
  let finding = await examine();
  for (let repairs = 0, isStuck = false; ; ) {
    if (run.inbox.length > 0) {
      run.emit({ type: 'phase', phase: 'running' });
      isStuck = !(await turn(run.inbox.splice(0).join('\n\n'))).changedFiles && repairs > 0;
      finding = await examine();
    } else if (!finding.verification.passed && !finding.onlyWithEdits && !isStuck && mayRepair(repairs++)) {
      const prompt = repairPrompt(run.command, finding.verification);
      run.emit({ type: 'phase', phase: 'repairing' });
      run.log({ type: 'prompt', from: 'server', text: prompt });
      const { changedFiles, acted } = await turn(prompt);
      isStuck = !changedFiles;
      // A command can mend what snapshots do not show, such as an ignored folder of dependencies.
      if (acted) finding = await examine();
    } else break;
  }
  run.steerable = false;
  if (finding.verification.passed) return { state: 'completed' };
  return { state: 'completed_unverified', error: finding.onlyWithEdits ? ONLY_WITH_EDITS : undefined };
}
