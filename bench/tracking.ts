import { plan } from '../test/support/client.ts';
import { git } from '../test/support/folders.ts';
import { interleave, type Lab, ms, type Row, ratio, timed } from './lab.ts';

/** What a repository's size adds to a follow-up, through MCP. */
export async function tracking(lab: Lab): Promise<Row[]> {
  const [small, large] = [lab.repository('small', 20), lab.repository('large', 50_000)];
  const server = await lab.server(small, await lab.model());
  const agents = {};
  const begin = async (workspace: string) => {
    agents[workspace] = (
      await server.complete('glm_delegate', { task: plan('touch out'), verification: 'true', workspace })
    ).agent_id;
  };
  const followUp = (workspace: string) => (round: number) =>
    server.complete('glm_continue', { agent_id: agents[workspace], message: plan(`echo ${round} > src/m0/f0.js`) });

  await begin(small);
  const first = await timed(() => begin(large));
  const time = await interleave(9, {
    small: followUp(small),
    large: followUp(large),
    status: () => git(large, 'status', '--porcelain'),
  });
  const added = time.large - time.small;
  return [
    ratio('What 50,000 files add to a follow-up, over one `git status`', added, time.status),
    { measure: 'The first run in that repository', result: ms(first) },
  ];
}
