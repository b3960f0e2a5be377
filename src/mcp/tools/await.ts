import * as z from 'zod';
import { Refusal } from '../../common/errors.ts';
import { defineTool } from '../tool.ts';
import { choice, ids, ONLY_READS, reportAfter, waitSeconds } from './arguments.ts';

export const awaitRuns = defineTool({
  name: 'glm_await',
  description: 'Wait until runs finish or one needs a permission. If the state is still working, call it again.',
  annotations: ONLY_READS,
  arguments: {
    run_id: z.string().optional().describe('One run.'),
    run_ids: ids.optional().describe('Several runs.'),
    until: choice(['any', 'all']).optional().describe('Default all.'),
    wait_seconds: waitSeconds.describe('Default 50, or longer where the host allows.'),
  },
  async run({ run_id, run_ids, until, wait_seconds }, context) {
    const { agents, wait } = context;
    const seconds = wait_seconds ?? context.usualWait;
    if (run_ids) {
      const all = run_id && !run_ids.includes(run_id) ? [run_id, ...run_ids] : run_ids;
      const runs = await Promise.all(all.map((id) => agents.findRun(id)));
      return agents.reportRuns(await wait(runs, seconds, until));
    }
    if (!run_id) throw new Refusal('No run is named. Pass run_id, or run_ids for several.');
    return reportAfter(context, await agents.findRun(run_id), seconds);
  },
});
