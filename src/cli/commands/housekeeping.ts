import { LIMITS } from '../../agents/limits.ts';
import { planLine } from '../../relay/plan-usage.ts';
import type { Usage } from '../../relay/usage.ts';
import { type Commands, wholeNumber } from '../context.ts';
import { inBackground } from '../detach.ts';
import { dollars, lines } from '../render.ts';
import { table } from '../terminal.ts';

const cells = (used: Usage) => [
  used.steps,
  used.input,
  used.output,
  used.cache_read + used.cache_write,
  dollars(used.cost_usd),
];

export const housekeepingCommands: Commands = (program, cli) => {
  program
    .command('prune')
    .description('remove old finished agents and unused copies; those with unapplied work stay')
    .option('--days <count>', 'remove agents unused for this many days', wholeNumber(0), LIMITS.keepDays)
    .action(async ({ days }) => {
      const { removed, unapplied } = await cli.agents().prune(days);
      cli.output({ removed: removed.length, unapplied }, () =>
        lines(
          `Agents removed: ${removed.length}.`,
          unapplied.length > 0 && `Kept for their unapplied work: ${unapplied.join(', ')}`,
        ),
      );
    });

  const plan = async () => (await cli.agents().machine.relay()).plan;
  program.command('read-plan', { hidden: true }).action(async () => (await plan()).refresh());

  program
    .command('usage')
    .description("show tokens and their list-price cost by day and model, and the Z.ai plan's use")
    .option('--days <count>', 'how many days', wholeNumber(1), 30)
    .action(async ({ days }) => {
      const used = await cli.agents().usage(days);
      if ((await plan()).isDue) inBackground(cli, 'read-plan');
      cli.output(used, () =>
        lines(
          table([
            ['DAY', 'MODEL', 'RUNS', 'STEPS', 'INPUT', 'OUTPUT', 'CACHED', 'COST'],
            ...used.rows.map((row) => [row.day, row.model, row.runs, ...cells(row)]),
            ['total', '', '', ...cells(used.total)],
          ]),
          used.plan && `\nZ.ai plan: ${planLine(used.plan)}`,
        ),
      );
    });
};
