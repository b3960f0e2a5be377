import * as z from 'zod';
import { LIMITS } from '../../agents/limits.ts';
import { CHANGE_ACTIONS } from '../../common/choices.ts';
import { defineTool } from '../tool.ts';
import { choice, ids } from './arguments.ts';

export const changes = defineTool({
  name: 'glm_changes',
  description:
    "Act on agents' changes. diff shows them. apply merges waiting work into the workspace; a conflict changes nothing. " +
    "discard drops it. undo takes an agent's changes back and keeps other edits.",
  annotations: { readOnlyHint: false, destructiveHint: true, openWorldHint: false },
  arguments: {
    agent_ids: ids,
    action: choice(CHANGE_ACTIONS),
    paths: z.array(z.string()).max(LIMITS.files).optional().describe('Only these files or folders.'),
    offset: z.int().min(0).optional().describe("A diff's next_offset."),
  },
  run: async (args, { agents }) => ({ changes: await agents.changes(args) }),
});
