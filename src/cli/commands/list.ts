import type { Listing } from '../../agents/operations/list.ts';
import { planLine } from '../../relay/plan-usage.ts';
import { type Commands, wholeNumber, workspaceOption } from '../context.ts';
import { lines } from '../render.ts';
import { indent, table } from '../terminal.ts';

function render({ setup, agents, more }: Listing): string {
  const rows = agents.map((agent) => [
    agent.run_id,
    [agent.phase ?? agent.state, agent.finish_reason].filter(Boolean).join(', '),
    agent.when,
    agent.changes ?? '-',
    agent.name ?? agent.task,
    agent.workspace,
  ]);
  return lines(
    `${setup.workspace} (${setup.provider}, ${setup.model}, sandbox: ${setup.sandbox})`,
    ...setup.problems.map((problem) => `problem: ${problem}`),
    ...setup.warnings.map((warning) => `warning: ${warning}`),
    setup.plan && `plan: ${planLine(setup.plan)}`,
    setup.handoff && `handoff:\n${indent(setup.handoff)}`,
    rows.length > 0 ? `\n${table([['RUN', 'STATE', 'WHEN', 'CHANGES', 'TASK'], ...rows])}` : 'No agents yet.',
    more && 'There are more: raise --limit.',
  );
}

export const listCommand: Commands = (program, cli) => {
  program
    .command('list')
    .description("show the set-up and this workspace's recent agents")
    .addOption(workspaceOption(cli))
    .option('--all', 'agents of every workspace')
    .option('--limit <count>', 'how many agents (default: 15)', wholeNumber(1))
    .action(async (options) => {
      const listing = await cli.agents().list(options);
      cli.output(listing, () => render(listing));
    });
};
