import * as z from 'zod';
import { Refusal } from '../../common/errors.ts';
import { runIdsIn } from '../../store/ids.ts';
import { defineTool } from '../tool.ts';
import { type Wait, waitForRun } from '../wait.ts';
import { choice, ids, ONLY_READS, waitSeconds } from './arguments.ts';

const USUAL_WAIT = 600;

export const awaitRuns = defineTool({
  name: 'glm_await',
  description: 'Wait until runs finish or one needs a permission. If the state is still working, call it again.',
  annotations: ONLY_READS,
  arguments: {
    run_id: z.string().optional().describe('One run.'),
    run_ids: ids.optional().describe('Several runs.'),
    until: choice(['any', 'all']).optional().describe('Default all.'),
    wait_seconds: waitSeconds.describe(`Default ${USUAL_WAIT}, or what the host allows.`),
  },
  async run({ run_id, run_ids, until, wait_seconds: seconds = USUAL_WAIT }, { agents }): Promise<Wait> {
    const given = [...(run_id && !run_ids?.includes(run_id) ? [run_id] : []), ...(run_ids ?? [])];
    const runs = await Promise.all(given.flatMap((id) => runIdsIn(id) ?? id).map((id) => agents.findRun(id)));
    if (!runs[0]) throw new Refusal('No run is named. Pass run_id, or run_ids for several.');
    const wait = run_ids || runs.length > 1 ? { runs, until, report: agents.reportRuns } : waitForRun(agents, runs[0]);
    return { ...wait, seconds, onlyWatches: true };
  },
});
