import type { Commands } from '../context.ts';
import { printChanges } from '../watch/lines.ts';

export const watchCommand: Commands = (program, cli) => {
  program
    .command('watch')
    .description('show all agents live, and answer their requests; without a terminal, a line for each change')
    .option('--once', 'print the lines for this moment, and return')
    .action(async ({ once }) => {
      const hasScreen = process.stdin.isTTY && process.stdout.isTTY && cli.settings.env.TERM !== 'dumb';
      if (once || cli.json || !hasScreen) return printChanges(cli, once === true);
      // The terminal libraries are in a file of the bundle that nothing else loads.
      return (await import('../watch/live.ts')).showLive(cli.agents());
    });
};
