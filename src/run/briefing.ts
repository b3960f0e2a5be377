import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ToolCall } from '../child/protocol.ts';
import { isSilent } from '../verify/command.ts';
import type { Ceilings } from './ceilings.ts';
import { pathsOf } from './permissions/touched.ts';
import { baselineNotice, wrapUpNotice } from './prompts.ts';
import type { Run } from './run.ts';
import type { Site } from './site/site.ts';
import { namedPaths } from './tools/named-files.ts';
import type { Baseline } from './verdict/baselines.ts';
import { sharesServices } from './verdict/check.ts';

/** How long into a run its first message, or else its first call, waits for the baseline. */
const BASELINE_WAIT_MS = 2500;

/** A quick check's output saves a new agent a step, which is worth a short wait. */
export const opensWithBaseline = ({ record, command }: Run): boolean => record.number === 1 && !isSilent(command);

/** Has what the child should know reach it, in its first message or as it works. */
export async function openBriefing(run: Run, site: Site, ceilings: Ceilings, baseline?: Baseline) {
  const { instructions } = site;
  const unsent: string[] = [];
  const ready = baseline?.result.then((result) => result && unsent.push(baselineNotice(result)));
  const early =
    ready && Promise.race([ready, sleep(BASELINE_WAIT_MS, undefined, { ref: false }), once(run.signal, 'abort')]);
  if (opensWithBaseline(run)) await early;
  let isWarned = false;
  return {
    first: [...unsent.splice(0), ...instructions.around(namedPaths(run, site))],
    async beforeCall(call: ToolCall): Promise<string[]> {
      // On a shared loopback, the child's servers and the baseline's would answer each other's tests.
      await (sharesServices(site) && call.tool === 'Bash' ? ready : early);
      unsent.push(...instructions.around(pathsOf(call, site.scope)));
      if (!isWarned && ceilings.isNear && ceilings.stepsLeft > 0) {
        isWarned = true;
        unsent.push(wrapUpNotice(ceilings.stepsLeft));
      }
      return unsent.splice(0);
    },
  };
}
