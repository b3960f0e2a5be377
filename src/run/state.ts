import { baselineSchema, type Ending, type RunRecord, verificationSchema, type Working } from '../store/records.ts';

const STORED_PATHS = 1000;
const STORED_HOSTS = 10;

/** What can happen to a run. */
export type RunEvent =
  | { type: 'phase'; phase: Working['phase'] }
  | { type: 'placed'; cwd: string }
  /** The child made a call, or without `activity` finished one. */
  | { type: 'activity'; activity?: string }
  /** The call that waits for the parent, if there still is one. */
  | ({ type: 'permission' } & Pick<Working, 'permission' | 'answerBy'>)
  | ({ type: 'metered'; tokensPerSecond?: number } & Pick<RunRecord, 'usage' | 'usageByModel' | 'model'>)
  | { type: 'repairing' }
  | { type: 'denied' }
  | { type: 'blocked'; host: string }
  /** A message from the parent changed how the run is judged. */
  | ({ type: 'steered' } & Pick<RunRecord, 'command' | 'editsChecks'>)
  | { type: 'answered'; result: string }
  | ({ type: 'verified' } & Pick<RunRecord, 'verification' | 'baseline' | 'checksChanged'>)
  | { type: 'ended'; ending: Ending; isUnrecorded?: boolean }
  // These can also follow the end, when changes are recorded late.
  | { type: 'noted'; text: string }
  | { type: 'changed'; files: string[] }
  | ({ type: 'landed' } & Pick<RunRecord, 'conflicts' | 'install'>);

/** The record after an event. An ending is final. */
export function advance(run: RunRecord, event: RunEvent): RunRecord {
  switch (event.type) {
    case 'noted':
      return run.notes.includes(event.text) ? run : { ...run, notes: [...run.notes, event.text] };
    case 'changed': {
      const { files } = event;
      return {
        ...run,
        changedFiles: files.slice(0, STORED_PATHS),
        changedCount: files.length,
        isUnrecorded: undefined,
      };
    }
    case 'landed':
      return { ...run, conflicts: event.conflicts?.slice(0, STORED_PATHS), install: event.install };
  }
  if (run.state !== 'working') return run;
  switch (event.type) {
    case 'phase':
      return { ...run, phase: event.phase, activity: undefined };
    case 'activity':
      return { ...run, activity: event.activity ?? run.activity };
    case 'permission':
      return { ...run, permission: event.permission, answerBy: event.answerBy };
    case 'repairing':
      return { ...run, phase: 'repairing', activity: undefined, repairs: (run.repairs ?? 0) + 1 };
    case 'verified': {
      const { verification, baseline, checksChanged } = event;
      // Parsing drops what only the verdict needed, such as the name of every test.
      return {
        ...run,
        verification: verificationSchema.optional().parse(verification),
        baseline: baselineSchema.optional().parse(baseline),
        checksChanged,
      };
    }
    case 'denied':
      return { ...run, denied: run.denied + 1 };
    case 'blocked':
      return { ...run, blocked: [...new Set([...(run.blocked ?? []), event.host])].slice(0, STORED_HOSTS) };
    case 'ended': {
      const { phase, activity, permission, answerBy, tokensPerSecond, ...facts } = run;
      return { ...facts, ...event.ending, isUnrecorded: event.isUnrecorded };
    }
    default: {
      const { type: _, ...fields } = event;
      return { ...run, ...fields };
    }
  }
}

export const permissionOf = (run: RunRecord) => (run.state === 'working' ? run.permission : undefined);

export const errorOf = (run: RunRecord | Ending) => ('error' in run ? run.error : undefined);

export const finishReasonOf = (run: RunRecord) => (run.state === 'failed' ? run.finishReason : undefined);
