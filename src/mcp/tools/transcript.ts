import * as z from 'zod';
import { defineTool } from '../tool.ts';
import { ONLY_READS } from './arguments.ts';

export const transcript = defineTool({
  name: 'glm_transcript',
  description: "Page through a run's messages, tool calls, verdicts and results.",
  annotations: ONLY_READS,
  arguments: {
    run_id: z.string(),
    limit: z.int().min(1).optional().describe('Default 50. Fewer events show more of each.'),
    offset: z.int().optional().describe('Negative counts from the end.'),
    raw: z.boolean().optional().describe('Give the whole final answer instead.'),
  },
  run: (args, { agents }) => agents.transcript(args),
});
