import { wholeAnswer } from '../../agents/operations/transcript.ts';
import { eventReport } from '../../agents/reports/events.ts';
import { runIdOf } from '../../store/ids.ts';
import { type Commands, EXIT, wholeNumber } from '../context.ts';
import { renderEvent } from '../render.ts';

const SHOWN_CHARACTERS = 2000;

export const transcriptCommand: Commands = (program, cli) => {
  program
    .command('transcript')
    .description("show a run's messages, tool calls, verdicts and results")
    .argument('<run>', "a run's id, or an agent's for its latest")
    .option('-f, --follow', 'keep printing until the run ends; with --json, one event a line')
    .option('--raw', 'only the final answer, in full')
    .option('--offset <count>', 'start at this event; negative counts from the end', wholeNumber(-Infinity), 0)
    .option('--limit <count>', 'at most this many events', wholeNumber(1))
    .action(async (id: string, { follow, raw, offset, limit }) => {
      const agents = cli.agents();
      let run = await agents.findRun(id);
      const about = { run_id: runIdOf(run), state: run.state };
      let next: number = offset;
      const unseen = () => {
        const log = agents.store.transcript(run);
        const events = log.slice(next).slice(0, limit);
        next = log.total;
        return events.map((event) => eventReport(event, cli.json ? Infinity : SHOWN_CHARACTERS));
      };

      if (raw) {
        const result = wholeAnswer(agents.store, run);
        return cli.output({ ...about, result }, () => result);
      }
      if (!follow) {
        const events = unseen();
        return cli.output({ ...about, events }, () => events.map(renderEvent).join('\n'));
      }
      const printUnseen = () => {
        for (const event of unseen()) cli.output(event, () => renderEvent(event));
      };
      run = await agents.waitForEnd(run, { seconds: Infinity, onChange: printUnseen });
      printUnseen();
      process.exitCode = EXIT[run.state];
    });
};
