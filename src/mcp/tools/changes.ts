import { CHANGE_ACTIONS } from '../../common/choices.ts';
import { defineTool } from '../tool.ts';
import { choice, ids } from './arguments.ts';

export const changes = defineTool({
  name: 'glm_changes',
  description:
    "Act on agents' changes. diff shows them. apply merges waiting work into the workspace; a conflict changes nothing. " +
    "discard drops it. undo takes an agent's changes back and keeps other edits.",
  annotations: { readOnlyHint: false, destructiveHint: true, openWorldHint: false },
  arguments: { agent_ids: ids, action: choice(CHANGE_ACTIONS) },
  run: async (args, { agents }) => ({ changes: await agents.changes(args) }),
});
