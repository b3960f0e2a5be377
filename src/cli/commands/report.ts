import { writeFileSync } from 'node:fs';
import { messageOf, Refusal } from '../../common/errors.ts';
import { typedPath } from '../../common/paths.ts';
import type { Commands } from '../context.ts';
import { reportPage } from '../report/page.ts';

const DIFF_BUDGET = 2_000_000;

export const reportCommand: Commands = (program, cli) => {
  program
    .command('report')
    .description('write a self-contained HTML page about an agent')
    .argument('<agent>')
    .option('-o, --output <file>', "where to write it (default: report.html in the agent's folder)")
    .action(async (id: string, { output }) => {
      const agents = cli.agents();
      const [{ store }, { settings }] = [agents, cli];
      // The rest of the page is worth having without the diff.
      const [diff] = await agents
        .changes({ agent_ids: [id], action: 'diff' }, DIFF_BUDGET)
        .catch((error) => [{ agent_id: id, state: 'refused' as const, error: messageOf(error) }]);
      const agent = store.agent(id);
      const runs = store.runs(agent).map((run) => ({ run, events: store.transcript(run).slice() }));
      const file = output ? typedPath(output, settings.home, settings.cwd) : store.layout.agent(agent.id).report;
      const page = reportPage(agent, runs, diff);
      try {
        writeFileSync(file, page);
      } catch (error) {
        throw new Refusal(`Cannot write ${file}: ${messageOf(error)}. Choose another place with --output.`);
      }
      cli.output({ file }, () => file);
    });
};
