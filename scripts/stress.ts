// Kills the server at random moments, then loads one server with delegations, cancels and provider faults.
// It fails on an orphan, a lost or stuck run, work that did not land, or growth in memory or descriptors. Linux only.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import fc from 'fast-check';
import { Lab } from '../bench/lab.ts';
import { obedient, plan, processesWith } from '../test/support/client.ts';
import { writeFiles } from '../test/support/folders.ts';

const number = (value: string) => ({ type: 'string', default: value }) as const;
const { values } = parseArgs({ options: { kills: number('100'), runs: number('500'), seed: number('1') } });
const draws = fc.sample(fc.noBias(fc.nat(999)), { seed: Number(values.seed), numRuns: 50_000 });
const random = () => (draws.pop() ?? 0) / 1000;

const tally = (states: string[]) =>
  [...new Set(states)].map((state) => `${states.filter((other) => other === state).length} ${state}`).join(', ');

/** Each run writes one file of its own, so nothing can conflict. */
function assertLanded(workspace: string, run: { state: string; changed_files?: string[] }) {
  const { state, changed_files = [] } = run;
  const isWhole = state !== 'completed' || changed_files.length === 1;
  assert(
    isWhole && changed_files.every((file) => existsSync(`${workspace}/${file}`)),
    `Work was lost: ${JSON.stringify(run)}`,
  );
}

async function expectNoProcesses(lab: Lab): Promise<number> {
  const start = performance.now();
  while (processesWith(lab.root).length > 0 && performance.now() - start < 2000) await sleep(20);
  assert.deepEqual(
    processesWith(lab.root).map(({ command }) => command.slice(0, 200)),
    [],
    'Processes were left after 2 s.',
  );
  return performance.now() - start;
}

async function kills(lab: Lab, count: number) {
  const [workspace, url] = [lab.repository('project', 50), await lab.model()];
  writeFiles(workspace, { 'daemon.sh': 'setsid sleep 600 >/dev/null 2>&1 &' });
  /** The last state that a server reported for each run. */
  const reported = new Map<string, string>();
  let slowest = 0;

  for (let round = 0; round < count; round++) {
    const server = await lab.server(workspace, url, { GSA_SANDBOX: round % 2 ? 'off' : 'auto' });
    const keepBusy = async (lane: number) => {
      for (let turn = 0; ; turn++) {
        const task = plan('sh daemon.sh', `echo made > out${round}-${lane}-${turn}`);
        const { run_id } = await server.call('glm_delegate', { task, verification: 'sh daemon.sh; sleep 0.05' });
        reported.set(run_id, 'working');
        reported.set(run_id, (await server.call('glm_await', { run_id })).state);
      }
    };
    const lanes = Promise.allSettled([keepBusy(0), keepBusy(1)]);
    await sleep(random() * 1500);
    process.kill(server.pid, 'SIGKILL');
    slowest = Math.max(slowest, await expectNoProcesses(lab));
    for (const lane of await lanes) assert.match(lane.reason.message, /Connection closed|Not connected|EPIPE/);
  }

  const server = await lab.server(workspace, url);
  const states = [];
  for (const [run_id, before] of reported) {
    const run = await server.call('glm_await', { run_id, wait_seconds: 0 });
    const isRight = run.state === 'completed' || (before === 'working' && run.finish_reason === 'interrupted');
    assert(isRight, `Run ${run_id} was ${before} and is now ${JSON.stringify(run)}`);
    assertLanded(workspace, run);
    if (run.state === 'failed' && random() < 0.2)
      await server.complete('glm_continue', { agent_id: run.agent_id, message: 'Go on.' });
    states.push(run.finish_reason ?? run.state);
  }
  assert.deepEqual((await server.call('glm_list')).setup.warnings, undefined);
  await server.close();
  await expectNoProcesses(lab);
  const agents = lab.folder('home/.gsa-sessions/agents');
  assert.deepEqual(
    readdirSync(agents).filter((id) => !existsSync(`${agents}/${id}/agent.json`)),
    [],
    'Spares were left.',
  );
  console.log(`${count} kills: ${tally(states)}. The slowest clean-up took ${Math.round(slowest)} ms.`);
}

async function load(lab: Lab, count: number) {
  const url = await lab.model((request, response) => {
    const draw = random();
    if (draw < 0.03) response.writeHead(529).end('{"error":{"code":"1305"}}');
    else if (draw < 0.06) response.destroy();
    else if (draw < 0.09)
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end('event: ping\ndata: {"type":"ping"}\n\n');
    else if (draw < 0.1) response.writeHead(400).end('{"error":{"code":"1210"}}');
    else return obedient(request);
  });
  const workspace = lab.repository('project', 50);
  const server = await lab.server(workspace, url, { GSA_MAX_CONCURRENT: '4' });
  const states: string[] = [];
  let started = 0;
  const keepBusy = async (until: number) => {
    while (started < until) {
      const file = `out${++started}`;
      const { run_id, agent_id } = await server.call('glm_delegate', {
        task: plan(`echo made > ${file}`),
        verification: `test -s ${file}`,
      });
      if (random() < 0.15) await sleep(random() * 600).then(() => server.call('glm_cancel', { agent_id }));
      const run = await server.call('glm_await', { run_id, wait_seconds: 120 });
      assert.match(run.finish_reason ?? run.state, /^(completed|cancelled|provider)$/, JSON.stringify(run));
      assertLanded(workspace, run);
      states.push(run.finish_reason ?? run.state);
    }
  };
  const footprintAfter = async (runs: number) => {
    await Promise.all(Array.from({ length: 6 }, () => keepBusy(runs)));
    await sleep(2500);
    const megabytes = Math.round(
      Number(readFileSync(`/proc/${server.pid}/status`, 'utf8').match(/VmRSS:\s*(\d+)/)[1]) / 1024,
    );
    return { megabytes, descriptors: readdirSync(`/proc/${server.pid}/fd`).length };
  };
  const [halfway, end] = [await footprintAfter(count / 2), await footprintAfter(count)];
  await server.close();
  await expectNoProcesses(lab);
  console.log(
    `${count} delegations: ${tally(states)}. Halfway ${JSON.stringify(halfway)}, at the end ${JSON.stringify(end)}.`,
  );
  assert(end.descriptors <= halfway.descriptors + 12, 'Descriptors grew.');
  assert(end.megabytes <= halfway.megabytes + 20, 'Memory grew.');
}

for (const [part, count] of [
  [kills, values.kills],
  [load, values.runs],
] as const) {
  const lab = new Lab();
  await part(lab, Number(count)).finally(() => lab.close());
}
