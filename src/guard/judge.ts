import { debug } from '../common/debug.ts';
import { TooComplex } from './budget.ts';
import { Inspection } from './inspection.ts';
import type { Scope } from './scope.ts';
import { inspectTool } from './tools.ts';
import { stopped, stricter, type Verdict } from './verdict.ts';

export type { Scope } from './scope.ts';
export type { Verdict } from './verdict.ts';

/**
 * Decides a tool call without running any of it. Never throws: malformed input or an internal error denies.
 * Across the commands of a script, deny beats escalate, which beats allow.
 */
export function judge(call: { tool: string; input: unknown }, scope: Scope): Verdict {
  let inspection: Inspection | undefined;
  try {
    inspection = new Inspection(scope, call.input);
    inspectTool(inspection, call.tool, call.input);
    return inspection.verdict;
  } catch (error) {
    if (inspection && error instanceof TooComplex)
      return stricter(inspection.verdict, stopped('too-complex', call.tool));
    debug(`judging a call of ${call.tool}`, error);
    return stopped('internal-error', 'This call');
  }
}
