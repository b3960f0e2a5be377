import * as z from 'zod';
import { defineTool } from '../tool.ts';
import { waitForRun } from '../wait.ts';
import { STARTS_WORK, waitSeconds } from './arguments.ts';

export const continueAgent = defineTool({
  name: 'glm_continue',
  description:
    'Send an agent a follow-up; it remembers its work. A busy agent is steered, a failed one resumes, and one in conflict resolves it.',
  annotations: STARTS_WORK,
  arguments: {
    agent_id: z.string(),
    message: z.string().optional().describe('Leave out to accept test edits with edits_checks.'),
    verification: z.string().optional().describe('Default: the previous one.'),
    edits_checks: z.boolean().optional().describe('Default: as before.'),
    max_steps: z.int().min(1).optional(),
    wait_seconds: waitSeconds.describe('Default 0.'),
  },
  run: async (args, { agents }) => waitForRun(agents, await agents.followUp(args), args.wait_seconds),
});
