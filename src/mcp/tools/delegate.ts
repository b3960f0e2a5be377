import { defineTool } from '../tool.ts';
import { waitForRun } from '../wait.ts';
import { STARTS_WORK, sharedArguments, taskArguments } from './arguments.ts';

export const delegate = defineTool({
  name: 'glm_delegate',
  description:
    'Hand one task to a new sub-agent. It works under a guard, then verification sets the state; ' +
    'a failure is repaired first if it can be. Returns the run.',
  annotations: STARTS_WORK,
  arguments: { ...taskArguments, ...sharedArguments },
  run: async (args, { agents }) => waitForRun(agents, await agents.delegate(args), args.wait_seconds),
});
