import { Refusal } from '../../common/errors.ts';
import { type Commands, oneOf } from '../context.ts';

const DECISIONS = ['allow', 'deny'];

export const respondCommand: Commands = (program, cli) => {
  program
    .command('respond')
    .description("answer an agent's request for permission, whichever process drives it")
    .argument('<request>', 'its id, as `gsa wait` shows it')
    .argument('<decision>', DECISIONS.join(' or '), oneOf(DECISIONS))
    .option('--reason <text>', 'told to the agent with a denial')
    .option('--remember', "also allow its like for the rest of the agent's life; a host, in this workspace")
    .action(async (request_id: string, decision: string, { reason, remember }) => {
      const allow = decision === 'allow';
      if (remember && !allow) throw new Refusal('Only an allowed call can be remembered. Leave out --remember.');
      const report = cli.agents().reportRun(await cli.agents().respond({ request_id, allow, reason, remember }));
      const next = `gsa wait ${report.run_id}`;
      cli.output({ ...report, next }, () => `${allow ? 'Allowed' : 'Denied'}. Follow the run with \`${next}\`.`);
    });
};
