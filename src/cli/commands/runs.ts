import { ISOLATIONS, PROFILE_NAMES } from '../../common/choices.ts';
import { PROVIDERS } from '../../settings/schema.ts';
import { type Cli, type Commands, oneOf, textFrom, wholeNumber, workspaceOption } from '../context.ts';
import { type Order, start, startDetached } from '../detach.ts';
import { follow } from '../follow.ts';
import { renderRun } from '../render.ts';
import { remark } from '../terminal.ts';

const EDITS_CHECKS = ['--edits-checks', 'the task is meant to change existing tests'] as const;
const DETACH = ['-d, --detach', "print the run's id and return; the run outlives this terminal"] as const;

async function carryOut(cli: Cli, order: Order, detach: boolean): Promise<void> {
  if (!detach) return follow(cli, [await start(cli.agents(), order)]);
  const { run_id, ...report } = cli.agents().reportRun(await startDetached(cli, order));
  cli.output({ run_id, ...report, next: `gsa wait ${run_id}` }, () => run_id);
  if (!cli.json) remark(`It runs in the background. Follow it with \`gsa wait ${run_id}\` or \`gsa watch\`.`);
}

export const runCommands: Commands = (program, cli) => {
  program
    .command('run')
    .description('hand a task to a new agent, and wait for its report')
    .argument('[task...]', 'the task; without it, stdin')
    .option(
      '--verify, --verification <command>',
      'the shell command that exits 0 when the task is done; writers need it',
    )
    .addOption(workspaceOption(cli))
    .option('--context <text>', 'background that the agent needs')
    .option('--file <path>', 'a file to read first; may be repeated', (file, files: string[] = []) => [...files, file])
    .option('--profile <name>', PROFILE_NAMES.join(', '), oneOf(PROFILE_NAMES))
    .option('--provider <name>', PROVIDERS.join(', '), oneOf(PROVIDERS))
    .option('--model <name>', "a model other than the provider's default")
    .option('--name <label>', 'a short label')
    .option('--max-steps <count>', 'ceiling on model calls', wholeNumber(1))
    .option('--isolation <mode>', ISOLATIONS.join(', '), oneOf(ISOLATIONS))
    .option('--base <revision>', 'give the agent the diff from this git revision')
    .option('--changes-of <agent>', "give the agent another's work and its diff")
    .option(...EDITS_CHECKS)
    .option(...DETACH)
    .action(async (words: string[], { file, maxSteps, editsChecks, changesOf, detach, ...options }) => {
      const task = await textFrom(words, 'task');
      const request = {
        ...options,
        task,
        files: file,
        max_steps: maxSteps,
        edits_checks: editsChecks,
        changes_of: changesOf,
      };
      await carryOut(cli, { task: request }, detach);
    });

  program
    .command('continue')
    .description('send an agent a follow-up, and wait for its report')
    .argument('<agent>')
    .argument('[message...]', 'the message; without it, stdin')
    .option('--verify, --verification <command>', 'default: the previous one')
    .option('--max-steps <count>', 'ceiling on model calls in this run', wholeNumber(1))
    .option(...EDITS_CHECKS)
    .option(...DETACH)
    .action(async (agent_id: string, words: string[], { verification, editsChecks, maxSteps, detach }) => {
      const message = editsChecks && words.length === 0 && process.stdin.isTTY ? '' : await textFrom(words, 'message');
      const request = { agent_id, message, verification, edits_checks: editsChecks, max_steps: maxSteps };
      await carryOut(cli, { followUp: request }, detach);
    });

  program
    .command('wait')
    .description('wait until runs finish or one needs a permission, whichever process drives them')
    .argument('<run...>', "a run's id, or an agent's for its latest")
    .option('--any', 'return when one has finished')
    .option('--timeout <seconds>', 'return after this long', wholeNumber(0))
    .action(async (ids: string[], { any, timeout }) => {
      const runs = await Promise.all(ids.map((id) => cli.agents().findRun(id)));
      await follow(cli, runs, { seconds: timeout, until: any ? 'any' : 'all' });
    });

  program
    .command('cancel')
    .description('stop an agent and close it; its edits stay')
    .argument('<agent>')
    .action(async (id: string) => {
      const report = cli.agents().reportRun(await cli.agents().cancel(id));
      cli.output({ ...report, closed: true }, () => `${renderRun(report)}\nAgent ${report.agent_id} is closed.`);
    });
};
