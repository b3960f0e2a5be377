import { readFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { CLAUDE, connect, MAIN, obedient, plan, read } from '../test/support/client.ts';
import { interleave, type Lab, type Row, ratio } from './lab.ts';
import { asOrdinaryUser, PEER } from './peer.ts';

const REPLY_MS = 300;
const LONG_STEPS = 36;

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
  /** Has `work` read, edit and count `rounds` files in `folder` and then write one, and checks that it did. */
  async function writing<Result>(folder: string, rounds: number, work: (task: string) => Promise<Result>) {
    const tag = `// ${++serial}`;
    const round = (n: number) => {
      const file = `src/m0/f${n}.js`;
      const change = { file_path: file, old_string: ';', new_string: `;${tag}`, replace_all: true };
      return [read(file), { name: 'Edit', input: change }, `wc -l ${file}`];
    };
    const steps = Array.from({ length: rounds }, (_, n) => round(n)).flat();
    const result = await work(plan(...steps.slice(0, LONG_STEPS - 2), `echo ${serial} > out.txt`));
    const text = (file: string) => readFileSync(path.join(folder, file), 'utf8');
    if (text('out.txt') !== `${serial}\n` || (rounds > 0 && !text('src/m0/f0.js').includes(tag)))
      throw new Error(`A call did not run in ${folder}.`);
    return result;
  }
  /** It fails before the task and differs each time, so no baseline is there to reuse. */
  const check = () => `grep -qx ${serial} out.txt`;
  const delegate = (rounds: number) =>
    writing(ours, rounds, (task) => server.complete('glm_delegate', { task, verification: check() }));
  const coldClaude = (rounds: number, ...more: string[]) =>
    writing(cold, rounds, async (task) => {
      const args = [
        '-p',
        task,
        '--bare',
        '--model',
        'glm-5.3[1m]',
        '--output-format',
        'json',
        '--allowedTools',
        'Bash,Read,Edit',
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
      ({ agent_id } = await delegate(0));
    },
    async coldTask() {
      session = await coldClaude(0);
    },
    followUp: () =>
      writing(ours, 0, (message) => server.complete('glm_continue', { agent_id, message, verification: check() })),
    coldFollowUp: () => coldClaude(0, '--resume', session),
    scripted: () =>
      writing(ours, 0, (task) => server.complete('glm_delegate', { task, verification: `sh -c '${check()}'` })),
    peer: () => writing(theirs, 0, (prompt) => peer.raw('claude_code', { prompt, workFolder: theirs })),
    cli: () =>
      writing(ours, 0, (task) =>
        execa(process.execPath, [MAIN, 'run', task, '--verify', check()], {
          cwd: ours,
          env: server.env,
          extendEnv: false,
        }),
      ),
  }).finally(peer.close);

  const long = await interleave(3, {
    task: () => delegate(LONG_STEPS / 3),
    coldTask: () => coldClaude(LONG_STEPS / 3),
  });

  const added = (total: number, steps = 2) => total - steps * REPLY_MS;
  return [
    ratio('A task of two steps, over a cold `claude`', added(time.task), added(time.coldTask), 0.67),
    ratio('A follow-up of two steps', added(time.followUp), added(time.coldFollowUp), 0.5),
    ratio('A task of 36 steps', added(long.task, LONG_STEPS), added(long.coldTask, LONG_STEPS), 1),
    ratio('A task of two steps whose first message waits for the baseline', added(time.scripted), added(time.coldTask)),
    ratio('A task of two steps through `gsa run`', added(time.cli), added(time.coldTask)),
    ratio('A task of two steps, over the peer', added(time.task), added(time.peer)),
  ];
}
