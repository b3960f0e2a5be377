import * as z from 'zod';
import { messageOf, Refusal } from '../../common/errors.ts';
import { runIdOf } from '../../store/ids.ts';
import { defineTool } from '../tool.ts';
import { waitForRun } from '../wait.ts';
import { STARTS_WORK, waitSeconds } from './arguments.ts';

export const respond = defineTool({
  name: 'glm_respond',
  description: "Allow or deny the call in a run's permission field. Deny what could destroy the user's work.",
  annotations: STARTS_WORK,
  arguments: {
    request_id: z.string(),
    allow: z.boolean(),
    reason: z.string().optional().describe('Passed to the sub-agent with a denial.'),
    remember: z.boolean().optional().describe('Also allow its like from now on.'),
    wait_seconds: waitSeconds.describe('Default 0, but a task goes on.'),
  },
  async run(args, { agents, tasks }) {
    const ended = tasks?.waitEndedBy(args.request_id);
    const run = await agents.respond(args).catch((error) => {
      if (!ended) throw error;
      const run_ids = JSON.stringify(ended.runs.map(runIdOf));
      throw new Refusal(`${messageOf(error)} Nothing will wake you until you call glm_await with run_ids ${run_ids}.`);
    });
    if (!tasks || args.wait_seconds === 0) return waitForRun(agents, run, args.wait_seconds);
    return { ...(ended ?? { ...waitForRun(agents, run), onlyWatches: true }), seconds: Infinity };
  },
});
