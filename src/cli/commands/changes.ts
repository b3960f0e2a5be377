import type { ChangeReport } from '../../agents/operations/changes.ts';
import { CHANGE_ACTIONS } from '../../common/choices.ts';
import { type Commands, EXIT, oneOf, wholeNumber } from '../context.ts';
import { forCli, lines } from '../render.ts';
import { indent } from '../terminal.ts';

/** A terminal can take far more of a patch than a parent's context can. */
const BUDGET = 20_000_000;

const render = (report: ChangeReport) =>
  lines(
    `${report.agent_id}: ${report.state.replace('_', ' ')}`,
    report.error && forCli(report.error),
    ...(report.conflicts ?? report.files ?? []).map(indent),
    report.note,
    report.next && `next: ${report.next}`,
    report.patch && `\n${report.patch.trimEnd()}`,
    report.truncated && `(The patch is cut. It goes on at --offset ${report.next_offset}.)`,
  );

export const changesCommand: Commands = (program, cli) => {
  program
    .command('changes')
    .description("show, apply, discard or undo agents' changes")
    .argument('<action>', CHANGE_ACTIONS.join(', '), oneOf(CHANGE_ACTIONS))
    .argument('<agent...>')
    .option('--path <path>', 'only this file or folder; may be repeated', (file, files: string[] = []) => [
      ...files,
      file,
    ])
    .option('--offset <count>', 'start the patch at this character', wholeNumber(0))
    .action(async (action, agent_ids: string[], { path, offset }) => {
      const reports = await cli.agents().changes({ action, agent_ids, paths: path, offset }, BUDGET);
      cli.output({ changes: reports }, () => reports.map(render).join('\n\n'));
      if (reports.some(({ state }) => state === 'conflict' || state === 'refused')) process.exitCode = EXIT.failed;
    });
};
