import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ToolCall } from '../child/protocol.ts';
import type { Baseline } from './baselines.ts';
import type { Ceilings } from './ceilings.ts';
import { sharesServices } from './check.ts';
import { instructionsAt } from './instructions.ts';
import { namedPaths } from './named-files.ts';
import { baselineNotice, wrapUpNotice } from './prompts.ts';
import type { Run } from './run.ts';
import type { Site } from './site.ts';
import { pathsOf } from './touched.ts';

/** A quick check's failure is worth this wait, as it saves the child a step. */
const BASELINE_WAIT_MS = 2500;

/** Waits a little for the baseline, and then has what the child should know reach it as it works. */
export async function openBriefing(run: Run, site: Site, ceilings: Ceilings, baseline?: Baseline) {
  const instructions = instructionsAt(site);
  instructions.atStart();
  const unsent: string[] = [];
  const ready = baseline?.result.then((result) => result && unsent.push(baselineNotice(result)));
  if (ready) await Promise.race([ready, sleep(BASELINE_WAIT_MS, undefined, { ref: false }), once(run.signal, 'abort')]);
  let isWarned = false;
  return {
    first: [...unsent.splice(0), ...instructions.around(namedPaths(run, site))],
    async beforeCall(call: ToolCall): Promise<string[]> {
      // On a shared loopback, the child's servers and the baseline's would answer each other's tests.
      if (sharesServices(site) && call.tool === 'Bash') await ready;
      unsent.push(...instructions.around(pathsOf(call, site.scope)));
      if (!isWarned && ceilings.isNear && ceilings.stepsLeft > 0) {
        isWarned = true;
        unsent.push(wrapUpNotice(ceilings.stepsLeft));
      }
      return unsent.splice(0);
    },
  };
}
