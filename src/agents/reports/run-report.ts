import { head, tail } from '../../common/text.ts';
import { insteadOfContinuing } from '../../relay/explain.ts';
import { totalTokens, type Usage } from '../../relay/usage.ts';
import { errorOf, finishReasonOf, permissionOf } from '../../run/state.ts';
import { CUT_NOTICE } from '../../run/summary.ts';
import { runIdOf } from '../../store/ids.ts';
import type { RunRecord } from '../../store/records.ts';
import { listWithin } from './budget.ts';
import { LISTED_FILES, summariseFiles } from './files.ts';

/** With less room than this, a report keeps only what the parent needs to decide its next step. */
const TIGHT = 80;

/** What the run's record does not tell. */
export interface Standing {
  name?: string;
  /** Set when it is not where this server started. */
  workspace?: string;
  /** How many changed files are named before they are summed up. */
  mostFiles?: number;
  /** The agent has work that has not landed. */
  unapplied: boolean;
  closed: boolean;
}

export const phaseOf = (run: RunRecord) =>
  run.state === 'working' ? (run.permission ? 'awaiting_permission' : run.phase) : undefined;

export const RESPOND_ADVICE = 'Allow or deny the call with glm_respond.';

export const installAdvice = (commands: string[] = []) =>
  commands.length > 0 ? `A lockfile changed. Run: ${commands.join(' && ')}` : undefined;

export function usageReport(usage: Usage): Usage | undefined {
  if (usage.steps === 0 && totalTokens(usage) === 0) return undefined;
  return { ...usage, cost_usd: usage.cost_usd && Number(usage.cost_usd.toFixed(6)) };
}

function nextStep(run: RunRecord, { unapplied, closed }: Standing, tight: boolean): string | undefined {
  if (permissionOf(run)) return RESPOND_ADVICE;
  if (run.state === 'working') return tight ? undefined : 'glm_await';
  if (tight) return unapplied ? 'glm_changes' : undefined;
  const steps = [
    run.state === 'failed' &&
      !closed &&
      (insteadOfContinuing(run.finishReason, run.error) ?? 'glm_continue picks up where it stopped.'),
    run.state === 'completed_unverified' &&
      !closed &&
      !run.error?.includes('edits_checks') &&
      'Guide it with glm_continue, or fix the rest yourself.',
    unapplied &&
      (run.conflicts
        ? 'Nothing landed, as the workspace has other edits in the conflicts. The work is kept: glm_continue has the agent resolve them, and glm_changes shows or discards it.'
        : 'The changes wait: apply or discard them with glm_changes.'),
    run.blocked && 'To let agents reach a blocked host, name it in GSA_NETWORK.',
    head(installAdvice(run.install) ?? '', 400),
  ];
  return steps.filter(Boolean).join(' ') || undefined;
}

export type RunReport = ReturnType<typeof runReport>;

/** A run as the parent sees it, with each long part cut to about `room` characters. */
export function runReport(run: RunRecord, standing: Standing, room: number, now = Date.now()) {
  const tight = room < TIGHT;
  const working = run.state === 'working';
  const seconds = (ms: number) => Math.round(ms / 100) / 10;
  const text = (value: string | undefined, limit = room) => (value && limit > 1 ? head(value, limit) : undefined);
  const files = (paths: string[]) => listWithin(paths.slice(0, LISTED_FILES), room);
  const { verification, result } = run;
  const permission = permissionOf(run);
  const tests = verification?.tests;
  const checks = files(run.checksChanged);

  return {
    run_id: runIdOf(run),
    agent_id: run.agentId,
    name: tight ? text(standing.name) : standing.name,
    workspace: tight ? undefined : text(standing.workspace),
    state: run.state,
    phase: phaseOf(run),
    last_activity: text(working ? run.activity : undefined),
    idle_seconds: working && !tight ? Math.floor((now - run.activeAt) / 1000) : undefined,
    // Nobody should rule on part of a command.
    permission:
      permission &&
      (JSON.stringify(permission).length <= room
        ? permission
        : { request_id: permission.request_id, tool: permission.tool, facts: 'Await this run alone to see the call.' }),
    finish_reason: finishReasonOf(run),
    error: text(errorOf(run)),
    result:
      working || !result
        ? undefined
        : result.length <= room || tight
          ? text(result)
          : `${head(result, room)} ${CUT_NOTICE}`,
    ...summariseFiles(run.changedFiles, room, { total: run.changedCount, most: standing.mostFiles }),
    conflicts: files(standing.unapplied ? (run.conflicts ?? []) : []),
    checks_changed: checks,
    checks_changed_count: checks.length < run.checksChanged.length ? run.checksChanged.length : undefined,
    verification:
      verification && !working
        ? {
            command: tight ? undefined : text(run.command, Math.min(room, 200)),
            passed: verification.passed,
            exit_code: verification.exitCode,
            before: run.baseline && (run.baseline.passed ? 'passed' : 'failed'),
            tests: tests && !tight ? { passed: tests.passed, failed: tests.failed, skipped: tests.skipped } : undefined,
            output_tail: room > 1 ? tail(verification.output, room) : undefined,
          }
        : undefined,
    repairs: run.repairs,
    usage: tight ? undefined : usageReport(run.usage),
    model: tight ? undefined : run.model,
    denied: run.denied || undefined,
    blocked: listWithin(run.blocked ?? [], room),
    notes: listWithin(run.notes, Math.max(room, tight ? 0 : 200)),
    elapsed_seconds: tight ? undefined : seconds((working ? now : run.activeAt) - run.createdAt),
    next: nextStep(run, standing, tight),
  };
}
