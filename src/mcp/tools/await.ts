import * as z from 'zod';
import { Refusal } from '../../common/errors.ts';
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
    if (run_ids) {
      const all = run_id && !run_ids.includes(run_id) ? [run_id, ...run_ids] : run_ids;
      const runs = await Promise.all(all.map((id) => agents.findRun(id)));
      return { runs, until, seconds, onlyWatches: true, report: agents.reportRuns };
    }
    if (!run_id) throw new Refusal('No run is named. Pass run_id, or run_ids for several.');
    return { ...waitForRun(agents, await agents.findRun(run_id), seconds), onlyWatches: true };
  },
});
