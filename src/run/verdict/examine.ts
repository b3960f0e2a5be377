import type { Recorder } from '../../changes/recorder.ts';
import { oneLine, tail } from '../../common/text.ts';
import { withheldVariables } from '../../secrets/environment.ts';
import type { Baseline as BaselineRecord, RunRecord } from '../../store/records.ts';
import type { Store } from '../../store/store.ts';
import { findSuspects } from '../../verify/checks.ts';
import type { Verification } from '../../verify/command.ts';
import { editedDependencies, editedIgnoredFiles } from '../../verify/dependencies.ts';
import { anyRan, describeFailure, unearned, withheldAdvice } from '../../verify/verdict.ts';
import { versionsOf } from '../../verify/versions.ts';
import type { Run } from '../run.ts';
import { changedEvent } from '../turn.ts';
import type { Baseline, Baselines } from './baselines.ts';
import { logCheck, runCheck } from './check.ts';
import { markerFinding } from './conflicts.ts';
import { judgedWork } from './judged-work.ts';
import { type Doubts, type RecheckParts, recheck } from './recheck.ts';

export type Finding =
  | { kind: 'passed' }
  /** The check fails, which a repair may mend. `reason` tells an old failure from a new one. */
  | { kind: 'failed'; reason?: string; verification: Verification }
  /** The check exits 0, but that proves nothing. */
  | { kind: 'unearned'; reason: string };

export interface ExamineParts extends RecheckParts {
  store: Store;
  recorder: Recorder;
  baselines: Baselines;
  baseline?: Baseline;
}

const ONLY_WITH_EDITS =
  'Verification passes only with the edits to checks_changed, and fails with the originals. ' +
  'If those edits were intended, continue with edits_checks: true.';
const NO_CHANGE = 'The agent changed nothing, and the check already passed before it began.';
const ONLY_LEFTOVERS =
  'The check passes only through changes that stay behind. If those are the product of the task, pass isolation: "none".';

/** The earlier runs, latest first, back to one that passed this command. They may have gutted its checks. */
function unacceptedRuns(earlier: RunRecord[], { command }: RunRecord): RunRecord[] {
  const accepted = earlier.findIndex(
    (run) => run.state === 'completed' && (run.editsChecks || run.command === command),
  );
  return accepted === -1 ? earlier : earlier.slice(0, accepted);
}

async function findDoubts(run: Run, { site, changes, recorder }: ExamineParts, since: number): Promise<Doubts> {
  const { landed, waiting } = changes.ledger;
  const work = judgedWork(
    [...landed, ...waiting].filter((step) => step.run >= since),
    run.command,
  );
  const versions = versionsOf(changes.objects, work, run.agent.workspace, site.workFolder);
  const [{ copy }, start] = [site, recorder.snapshots?.first];
  const dependencies =
    copy && start
      ? [...(await editedDependencies(copy, start.takenAt)), ...editedIgnoredFiles(copy, site.handEdited, start)]
      : [];
  return { work, dependencies, ...(await findSuspects(versions, run.command)) };
}

/** Decides what a check that exits 0 is worth. `start` is how it went before the work that is being judged. */
async function judgePass(run: Run, parts: ExamineParts, pass: Verification, doubts: Doubts, start?: BaselineRecord) {
  const { editsChecks } = run.record;
  // New settings that make a suite run for the first time are the task's product.
  const isFirstSuite = start && !anyRan(start.tests) && anyRan(pass.tests);
  const suspects = {
    ...doubts,
    edited: editsChecks ? [] : doubts.edited,
    added: editsChecks || isFirstSuite ? [] : doubts.added,
  };
  const isInDoubt = suspects.edited.length + suspects.added.length + suspects.dependencies.length > 0;
  const { result, blamed } = isInDoubt ? await recheck(run, parts, suspects) : { blamed: false, result: undefined };

  if (blamed && result) {
    const names = oneLine(
      doubts.dependencies
        .slice(0, 3)
        .map(({ name }) => name)
        .join(', '),
      200,
    );
    const reason = names
      ? `Verification passes only with edits to ignored files or installed dependencies (${names}), which do not land.`
      : ONLY_WITH_EDITS;
    return { verification: result, reason, checksChanged: [...doubts.edited, ...suspects.added] };
  }
  // The original tests have their original names.
  const tests = anyRan(result?.tests) && anyRan(pass.tests) ? result?.tests : pass.tests;
  return { verification: pass, reason: unearned(start, tests, editsChecks), checksChanged: doubts.edited };
}

/** Why a pass says nothing about a writer that has changed nothing, in this run or any other. */
function idleReason({ site, recorder, changes }: ExamineParts, runs: RunRecord[], before?: BaselineRecord) {
  const hasWorked = runs.some((run) => run.changedCount > 0) || changes.ledger.waiting.length > 0;
  if (site.readOnly || hasWorked || !before) return undefined;
  if (before.passed) return NO_CHANGE;
  return site.copy?.state.installed.length === 0 && recorder.recorded.notes.length > 0 ? ONLY_LEFTOVERS : undefined;
}

/** Runs the verification on the run's work, and compares it with how it went before. */
export async function examine(run: Run, parts: ExamineParts): Promise<Finding> {
  const { machine, store, site, recorder, baseline, baselines } = parts;
  run.emit({ type: 'phase', phase: 'verifying' });
  const checked = await recorder.duringCheck(() => runCheck(parts, run, site));
  const baselineResult = baseline?.command === run.command ? await baseline.result : undefined;
  run.endSignal.throwIfAborted();
  logCheck(run, checked);
  run.emit(changedEvent(recorder.recorded));
  baselines.offer(run, site, recorder, checked);

  const { record } = run;
  const before = site.readOnly && run.command !== 'true' ? checked : baselineResult;
  const earlier = [...store.runsBackwards(record.agentId, record.number - 1)];
  const unaccepted = unacceptedRuns(earlier, record);
  const start = unaccepted.findLast((each) => each.command === record.command && each.baseline)?.baseline ?? before;
  const doubts = await findDoubts(run, parts, unaccepted.at(-1)?.number ?? record.number);
  const judged = checked.passed
    ? await judgePass(run, parts, checked, doubts, start)
    : { verification: checked, reason: describeFailure(before, checked.tests), checksChanged: doubts.edited };

  const { verification, checksChanged } = judged;
  const output = verification.passed ? '' : tail(verification.output, 2000);
  run.emit({ type: 'verified', verification: { ...verification, output }, baseline: before, checksChanged });
  const advice = withheldAdvice(checked.tests, withheldVariables(machine.settings.env, machine.environment));
  if (advice) run.note(advice);

  const markers = await markerFinding(parts.changes);
  if (markers) return markers;
  if (!checked.passed) return { kind: 'failed', reason: judged.reason, verification };
  const reason = judged.reason ?? idleReason(parts, [record, ...earlier], start);
  return reason ? { kind: 'unearned', reason } : { kind: 'passed' };
}
