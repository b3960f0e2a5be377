import * as z from 'zod';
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
    const run = await agents.respond(args);
    if (!tasks || args.wait_seconds === 0) return waitForRun(agents, run, args.wait_seconds);
    // The request ended a task, and left all its runs unwatched.
    return tasks.endedWaitFor(run) ?? waitForRun(agents, run, Infinity);
  },
});
