// Kills the server at random moments, then loads three servers on one session root with delegations, cancels and provider faults.
// It fails on an orphan, a lost or stuck run, work that did not land, or growth in memory or descriptors. Linux only.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import fc from 'fast-check';
import { Lab } from '../bench/lab.ts';
import { bash } from '../src/scripted/model.ts';
import { MARKUPS, PROVIDER_TOOL, RETRIED, refuse, send, streaming, zai } from '../test/relay/replies.ts';
import { plan, processesWith } from '../test/support/client.ts';
import { writeFiles } from '../test/support/folders.ts';
import { startOpenAiModel } from '../test/support/openai-model.ts';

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

const pick = <Item>(items: Item[]) => items[Math.floor(random() * items.length)];

const FAULTS = [
  ...Object.values(RETRIED),
  (response) => void response.destroy(),
  (response) => void streaming(response).end('event: ping\ndata: {"type":"ping"}\n\n'),
  (response) => refuse(response, 400, zai(1210)),
  (response) => refuse(response, 400, zai(1261)),
  (response, provider) => send(response, provider, { reasoning: 'Hm', finish: 'max_tokens' }),
];

/** The right reply, in one of the odd forms that services give it. */
const ODDITIES = [
  (call) => ({ text: pick(Object.values(MARKUPS))(call.input.command) }),
  (call) => ({ call, id: 'functions.Bash:0', reasoning: 'Hm' }),
  (call) => ({ call, id: 'call_0', before: PROVIDER_TOOL }),
];

/** Does the task among faults and oddities. It reads the whole request, as the child adds prompts after some faults. */
const unreliable = (provider: string, load: { now: number; most: number }) => async (request, response) => {
  load.most = Math.max(load.most, ++load.now);
  await sleep(5);
  load.now--;
  if (random() < 0.12) return pick(FAULTS)(response, provider);
  const sent = JSON.stringify(request.body.messages);
  const command = /echo made > out\d+/.exec(sent)?.[0];
  if (!command || /"tool_use"|"tool_calls"/.test(sent)) return 'Done.';
  return random() < 0.3 ? send(response, provider, pick(ODDITIES)(bash(command))) : bash(command);
};

async function load(lab: Lab, count: number) {
  const width = 2;
  const inFlight = { glm: { now: 0, most: 0 }, nim: { now: 0, most: 0 } };
  const url = await lab.model(unreliable('glm', inFlight.glm));
  const nim = await startOpenAiModel(unreliable('nim', inFlight.nim));
  using _nim = { [Symbol.dispose]: nim.close };
  const workspace = lab.repository('project', 50);
  const env = { GSA_MAX_CONCURRENT: String(width), GSA_NIM_BASE_URL: nim.url };
  const servers = await Promise.all([1, 2, 3].map(() => lab.server(workspace, url, env)));
  const states: string[] = [];
  let started = 0;
  const keepBusy = async (server: (typeof servers)[number], until: number) => {
    while (started < until) {
      const file = `out${++started}`;
      const { run_id, agent_id } = await server.call('glm_delegate', {
        task: plan(`echo made > ${file}`),
        verification: `test -s ${file}`,
        provider: pick(['glm', 'nim']),
      });
      if (random() < 0.15) await sleep(random() * 600).then(() => server.call('glm_cancel', { agent_id }));
      const run = await server.call('glm_await', { run_id, wait_seconds: 120 });
      assert.match(run.finish_reason ?? run.state, /^(completed|cancelled|provider)$/, JSON.stringify(run));
      if (run.finish_reason === 'provider')
        assert.match(run.error, /code 1210|code 1261|content filter|HTTP 404|web page/);
      assertLanded(workspace, run);
      states.push(run.finish_reason ?? run.state);
    }
  };
  const footprintAfter = async (runs: number) => {
    await Promise.all([...servers, ...servers].map((server) => keepBusy(server, runs)));
    await sleep(2500);
    const megabytes = ({ pid }) =>
      Number(readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmRSS:\s*(\d+)/)[1]) / 1024;
    return {
      megabytes: Math.round(Math.max(...servers.map(megabytes))),
      descriptors: Math.max(...servers.map(({ pid }) => readdirSync(`/proc/${pid}/fd`).length)),
    };
  };
  const [halfway, end] = [await footprintAfter(count / 2), await footprintAfter(count)];
  await Promise.all(servers.map((server) => server.close()));
  await expectNoProcesses(lab);
  console.log(
    `${count} delegations: ${tally(states)}. Halfway ${JSON.stringify(halfway)}, at the end ${JSON.stringify(end)}.`,
  );
  assert(Math.max(inFlight.glm.most, inFlight.nim.most) <= width, 'The servers overran their shared queue.');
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
