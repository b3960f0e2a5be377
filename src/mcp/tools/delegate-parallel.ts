import * as z from 'zod';
import { LIMITS } from '../../agents/limits.ts';
import { defineTool } from '../tool.ts';
import type { Wait } from '../wait.ts';
import { STARTS_WORK, sharedArguments, taskArguments, undescribed } from './arguments.ts';

export const delegateParallel = defineTool({
  name: 'glm_delegate_parallel',
  description: 'Start tasks at once, sharing the options of glm_delegate. Without apply, changes wait for glm_changes.',
  annotations: STARTS_WORK,
  arguments: {
    tasks: z
      .array(z.strictObject(undescribed(taskArguments)))
      .min(1)
      .max(LIMITS.parallelTasks, `takes at most ${LIMITS.parallelTasks} in one call, so split them over several`),
    apply: z.boolean().optional().describe('Merge, resolve conflicts, verify and land; see merged.'),
    ...undescribed(sharedArguments),
  },
  async run(args, { agents }): Promise<Wait> {
    const entries = await agents.delegateParallel(args);
    const started = entries.flatMap((entry) => ('refused' in entry ? [] : entry));
    return {
      runs: started,
      seconds: args.wait_seconds ?? 0,
      report: (latest) =>
        agents.reportRuns(
          entries.map((entry) => ('refused' in entry ? entry : (latest[started.indexOf(entry)] ?? entry))),
        ),
    };
  },
});
