import { readFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { CLAUDE, connect, MAIN, obedient, plan } from '../test/support/client.ts';
import { interleave, type Lab, type Row, ratio } from './lab.ts';
import { asOrdinaryUser, PEER } from './peer.ts';

const REPLY_MS = 300;
const LONG_CALLS = 35;

/** The time that a task takes beyond the model's own, through MCP and the CLI, against a cold claude and the peer. */
export async function tasks(lab: Lab): Promise<Row[]> {
  const url = await lab.model((request) => sleep(REPLY_MS, obedient(request)));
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
  /** It fails before the task and differs each time, so no baseline is there to reuse. */
  const check = () => `grep -qx ${serial} out.txt`;
  const delegate = (calls: number) =>
    writing(ours, calls, (task) => server.complete('glm_delegate', { task, verification: check() }));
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
  const time = await interleave(11, {
    async task() {
      ({ agent_id } = await delegate(1));
    },
    async coldTask() {
      session = await coldClaude(1);
    },
    followUp: () =>
      writing(ours, 1, (message) => server.complete('glm_continue', { agent_id, message, verification: check() })),
    coldFollowUp: () => coldClaude(1, '--resume', session),
    peer: () => writing(theirs, 1, (prompt) => peer.raw('claude_code', { prompt, workFolder: theirs })),
    cli: () =>
      writing(ours, 1, (task) =>
        execa(process.execPath, [MAIN, 'run', task, '--verify', check()], {
          cwd: ours,
          env: server.env,
          extendEnv: false,
        }),
      ),
  }).finally(peer.close);

  const long = await interleave(3, { task: () => delegate(LONG_CALLS), coldTask: () => coldClaude(LONG_CALLS) });

  /** The answer is one more reply. */
  const added = (total: number, calls = 1) => total - (calls + 1) * REPLY_MS;
  return [
    ratio('A task of two steps, over a cold `claude`', added(time.task), added(time.coldTask), 0.67),
    ratio('A follow-up of two steps', added(time.followUp), added(time.coldFollowUp), 0.5),
    ratio('A task of 36 steps', added(long.task, LONG_CALLS), added(long.coldTask, LONG_CALLS), 1),
    ratio('A task of two steps through `gsa run`', added(time.cli), added(time.coldTask)),
    ratio('A task of two steps, over the peer', added(time.task), added(time.peer)),
  ];
}
