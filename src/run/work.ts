import type { Ending } from '../store/records.ts';
import { isUnfinished } from './answers.ts';
import { Halt } from './halt.ts';
import { repairPrompt, UNFINISHED_PROMPT } from './prompts.ts';
import type { Run } from './run.ts';
import type { TurnResult } from './turn.ts';
import type { Finding } from './verdict/examine.ts';

const MOST_NUDGES = 2;
const NO_ANSWER = 'The agent stopped without an answer, also when it was asked again.';

export interface Steps {
  turn(prompt: string): Promise<TurnResult>;
  examine(): Promise<Finding>;
  /** Whether the child can take another turn. */
  mayGoOn(): boolean;
  repairRounds: number;
}

export const endingOf = (finding: Finding): Ending =>
  finding.kind === 'passed' ? { state: 'completed' } : { state: 'completed_unverified', error: finding.reason };

async function serverTurn(run: Run, { turn }: Steps, prompt: string): Promise<TurnResult> {
  run.log({ type: 'prompt', from: 'server', text: prompt });
  return turn(prompt);
}

/** Has the child answer a message from the parent, and asks again if it only stopped. */
async function answer(run: Run, steps: Steps, prompt: string): Promise<boolean> {
  run.emit({ type: 'phase', phase: 'running' });
  run.account = '';
  let { text } = await steps.turn(prompt);
  for (let nudges = 0; isUnfinished(text) && nudges < MOST_NUDGES && steps.mayGoOn(); nudges++) {
    ({ text } = await serverTurn(run, steps, UNFINISHED_PROMPT));
  }
  return !isUnfinished(text);
}

async function workAndRepair(run: Run, steps: Steps, opening: string): Promise<Ending> {
  let hasAnswered = await answer(run, steps, opening);
  let finding = await steps.examine();
  for (let isStuck = false; ; ) {
    const mayRepair = !isStuck && (run.record.repairs ?? 0) < steps.repairRounds && steps.mayGoOn();
    if (run.inbox.length > 0) {
      hasAnswered = await answer(run, steps, run.inbox.splice(0).join('\n\n'));
      finding = await steps.examine();
    } else if (finding.kind === 'failed' && mayRepair) {
      run.emit({ type: 'repairing' });
      run.account = hasAnswered ? run.answer : '';
      const { changedFiles, acted, text } = await serverTurn(
        run,
        steps,
        repairPrompt(run.command, finding.verification, finding.reason),
      );
      isStuck = !changedFiles;
      hasAnswered ||= !isUnfinished(text);
      // A command can mend what snapshots do not show, such as an ignored folder of dependencies.
      if (acted) finding = await steps.examine();
    } else break;
  }
  run.steerable = false;
  return hasAnswered || finding.kind !== 'passed'
    ? endingOf(finding)
    : { state: 'completed_unverified', error: NO_ANSWER };
}

/** Has the child work, and verifies, for as long as there is a message to answer or a failure to repair. */
export async function work(run: Run, steps: Steps, opening: string): Promise<Ending> {
  try {
    return await workAndRepair(run, steps, opening);
  } catch (error) {
    if (!(error instanceof Halt && error.isCeiling)) throw error;
    // The work may well be done, and the parent needs no further run to find out.
    const finding = await steps.examine();
    const doubt = finding.kind === 'unearned' ? ` ${finding.reason}` : '';
    return new Halt(error.reason, error.message + doubt).ending;
  }
}
