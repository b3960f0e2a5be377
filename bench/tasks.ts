import { readFileSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { CLAUDE, connect, MAIN, plan } from '../test/support/client.ts';
import { interleave, type Lab, type Row, ratio } from './lab.ts';
import { asOrdinaryUser, PEER } from './peer.ts';

const ROUNDS = 11;

/** Tasks through MCP and the CLI, against one cold claude for each and against the peer. */
export async function tasks(lab: Lab): Promise<Row[]> {
  const url = await lab.model();
  const [ours, cold, theirs] = [lab.repository('ours', 200), lab.repository('cold', 200), lab.folder('peer')];
  const server = await lab.server(ours, url);
  const claudeEnv = (HOME: string) => ({
    PATH: process.env.PATH,
    HOME,
    CLAUDE_CONFIG_DIR: HOME,
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_AUTH_TOKEN: 'dummy',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  });
  const peerHome = lab.folder('peer-home');
  const peer = await connect({
    command: asOrdinaryUser(PEER, [lab.root, theirs, peerHome]),
    env: { ...claudeEnv(peerHome), CLAUDE_CLI_NAME: CLAUDE },
    cwd: theirs,
    stderr: 'ignore',
  });

  let serial = 0;
  /** Has `work` make `calls` Bash calls in `folder`, and checks that the last one ran. */
  async function writing<Result>(folder: string, calls: number, work: (task: string) => Promise<Result>) {
    const commands = Array.from({ length: calls }, () => `echo ${++serial} > out.txt`);
    const result = await work(plan(...commands));
    if (readFileSync(path.join(folder, 'out.txt'), 'utf8') !== `${serial}\n`)
      throw new Error(`No call ran in ${folder}.`);
    return result;
  }
  const verification = 'test -s out.txt';
  const delegate = (calls: number) =>
    writing(ours, calls, (task) => server.complete('glm_delegate', { task, verification }));
  const coldClaude = (calls: number, ...more: string[]) =>
    writing(cold, calls, async (task) => {
      const args = [
        '-p',
        task,
        '--bare',
        '--model',
        'glm-5.3[1m]',
        '--output-format',
        'json',
        '--allowedTools',
        'Bash',
        ...more,
      ];
      const options = {
        cwd: cold,
        env: claudeEnv(lab.folder('cold-home')),
        extendEnv: false,
        stdin: 'ignore',
      } as const;
      return JSON.parse((await execa(CLAUDE, args, options)).stdout).session_id;
    });

  let [agent_id, session] = ['', ''];
  const time = await interleave(ROUNDS, {
    async task() {
      ({ agent_id } = await delegate(1));
    },
    async coldTask() {
      session = await coldClaude(1);
    },
    followUp: () => writing(ours, 1, (message) => server.complete('glm_continue', { agent_id, message })),
    coldFollowUp: () => coldClaude(1, '--resume', session),
    ten: () => delegate(10),
    coldTen: () => coldClaude(10),
    peer: () => writing(theirs, 1, (prompt) => peer.raw('claude_code', { prompt, workFolder: theirs })),
    cli: () =>
      writing(ours, 1, (task) =>
        execa(process.execPath, [MAIN, 'run', task, '--verify', verification], {
          cwd: ours,
          env: server.env,
          extendEnv: false,
        }),
      ),
  }).finally(peer.close);

  // To add less time than a cold claude takes is to take less than twice as long.
  return [
    ratio('New task of one Bash call, over a cold `claude`', time.task, time.coldTask, 2),
    ratio('Follow-up of one Bash call', time.followUp, time.coldFollowUp, 2),
    ratio('Task of ten Bash calls', time.ten, time.coldTen, 2),
    ratio('New task through `gsa run`, which has no spare', time.cli, time.coldTask, 2),
    ratio('New task, over the peer', time.task, time.peer),
  ];
}
