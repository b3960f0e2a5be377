import { execa } from 'execa';
import { MAIN, plan } from '../test/support/client.ts';
import { writeFiles } from '../test/support/folders.ts';
import { type Lab, median, ms, type Row, settle, stopwatch, timed } from './lab.ts';

/** Times every other tool and command. `scale` multiplies the repository, the transcript, the diff and the fan-out. */
async function atScale(lab: Lab, scale: number): Promise<Record<string, number>> {
  const workspace = lab.repository(`project-${scale}`, 1000 * scale);
  const server = await lab.server(workspace, await lab.model(), { GSA_MAX_STEPS: '1000' });
  const { times, once } = stopwatch();
  async function often(name: string, work: () => Promise<unknown>) {
    times[name] = median([await timed(work), await timed(work), await timed(work)]);
  }
  const gsa = (...args: string[]) =>
    execa(process.execPath, [MAIN, ...args], { cwd: workspace, env: server.env, extendEnv: false });

  const edits = Array.from(
    { length: 20 * scale },
    (_, n) => `seq ${n} ${n + 200} | tee -a src/m${Math.floor(n / 25)}/f${n}.js`,
  );
  const { agent_id, run_id } = await server.complete('glm_delegate', {
    task: plan(...edits),
    verification: 'true',
    isolation: 'worktree',
  });
  const change = (action: string, agent_ids = [agent_id]) => server.call('glm_changes', { action, agent_ids });

  await settle();
  await often('`glm_await`, finished', () => server.call('glm_await', { run_id }));
  await often('`glm_transcript`', () => server.call('glm_transcript', { run_id }));
  await often('`glm_changes` diff', () => change('diff'));
  const commands = [
    ['--help'],
    ['config'],
    ['list'],
    ['usage'],
    ['prune'],
    ['handoff', 'read'],
    ['wait', run_id],
    ['transcript', run_id],
    ['changes', 'diff', agent_id],
    ['report', agent_id],
    ['doctor'],
  ];
  for (const args of commands) await often(`\`gsa ${args[0]}\``, () => gsa(...args));
  await once('`gsa continue`', () => gsa('continue', agent_id, plan('touch more')));
  await once('`glm_changes` apply', () => change('apply'));
  await once('`glm_changes` undo', () => change('undo'));

  writeFiles(workspace, { 'src/m0/f0.js': 'uncommitted work' });
  const parked = await server.call('glm_delegate', {
    task: plan('git checkout -- .', 'sleep 60'),
    verification: 'true',
    wait_seconds: 60,
  });
  await once('`glm_respond`', () =>
    server.call('glm_respond', { request_id: parked.permission.request_id, allow: false }),
  );
  await once('`glm_cancel`', () => server.call('glm_cancel', { agent_id: parked.agent_id }));

  const tasks = Array.from({ length: 4 * scale }, (_, n) => ({ task: plan(`touch new${n}`), verification: 'true' }));
  const { runs } = await once('`glm_delegate_parallel`, writers, to the end', () =>
    server.complete('glm_delegate_parallel', { tasks }),
  );
  await once('`glm_changes` apply, all of those', () =>
    change(
      'apply',
      runs.map((run) => run.agent_id),
    ),
  );
  await server.close();
  return times;
}

export async function operations(lab: Lab): Promise<Row[]> {
  const [usual, large] = [await atScale(lab, 1), await atScale(lab, 10)];
  return Object.keys(usual).map((measure) => ({
    measure,
    result: `${ms(usual[measure])}; at ten times the size, ${ms(large[measure])}`,
  }));
}
