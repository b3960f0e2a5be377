import * as z from 'zod';
import { defineTool } from '../tool.ts';

export const cancel = defineTool({
  name: 'glm_cancel',
  description: 'Stop an agent and all its processes, and close it. Its edits stay on disk.',
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  arguments: { agent_id: z.string() },
  run: async ({ agent_id }, { agents }) => ({
    ...agents.reportRun(await agents.cancel(agent_id)),
    closed: true,
  }),
});
