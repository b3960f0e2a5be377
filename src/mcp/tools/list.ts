import * as z from 'zod';
import { defineTool } from '../tool.ts';
import { ONLY_READS } from './arguments.ts';

export const list = defineTool({
  name: 'glm_list',
  description: "Show the set-up, any problem with it, the handoff note and this workspace's recent agents.",
  annotations: ONLY_READS,
  arguments: {
    workspace: z.string().optional(),
    limit: z.int().min(1).max(100).optional().describe('Default 15.'),
  },
  run: (args, { agents }) => agents.list(args),
});
