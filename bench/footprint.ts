import { readFileSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { connect, constructedEnv, MAIN, plan, say } from '../test/support/client.ts';
import { writeFiles } from '../test/support/folders.ts';
import { atMost, interleave, type Lab, median, type Row, ratio, settle, timed } from './lab.ts';
import { PEER } from './peer.ts';

export async function start(lab: Lab): Promise<Row[]> {
  const options = {
    env: constructedEnv(lab.folder('home'), await lab.model()),
    cwd: lab.repository('project', 20),
    stderr: 'ignore',
  };
  let server: Awaited<ReturnType<typeof connect>> | undefined;
  const list = (command: string[]) => async () => {
    server = await connect({ ...options, command });
    await server.client.listTools();
  };
  const time = await interleave(21, { ours: list([process.execPath, MAIN]), peer: list(PEER) }, () => server?.close());
  await server?.close();
  return [ratio('Server start to `tools/list`, over the peer', time.ours, time.peer)];
}

export async function list(lab: Lab): Promise<Row[]> {
  const [workspace, url] = [lab.repository('project', 20), await lab.model()];
  const { agent_id } = await (await lab.server(workspace, url)).complete('glm_delegate', {
    task: plan('touch a'),
    verification: 'true',
  });
  const agents = lab.folder('home/.gsa-sessions/agents');
  for (const name of ['agent.json', 'runs/1.json', 'runs/1.jsonl']) {
    const record = readFileSync(path.join(agents, agent_id, name), 'utf8');
    for (let n = 1; n < 2000; n++)
      writeFiles(agents, { [`copy${n}/${name}`]: record.replaceAll(agent_id, `copy${n}`) });
  }
  const firstCalls = [];
  for (let round = 0; round < 5; round++) {
    const server = await lab.server(workspace, url);
    await settle();
    firstCalls.push(await timed(() => server.call('glm_list')));
    await server.close();
  }
  return [atMost('`glm_list` with 2,000 stored agents', median(firstCalls), 50, ' ms', "a server's first call")];
}

export async function memory(lab: Lab): Promise<Row[]> {
  const server = await lab.server(lab.repository('project', 200), await lab.model());
  const resident = async () => Number((await execa('ps', ['-o', 'rss=', '-p', String(server.pid)])).stdout) / 1024;
  await server.call('glm_list');
  await settle();
  const idle = await resident();
  for (let run = 0; run < 500; run++) {
    await server.complete('glm_delegate', { task: plan(`echo ${run} > out.txt`), verification: 'test -s out.txt' });
  }
  return [
    atMost('Server memory, idle', idle, 90, ' MB'),
    atMost('Server memory after 500 runs', await resident(), 150, ' MB'),
  ];
}

export async function size(lab: Lab): Promise<Row[]> {
  const { client, raw } = await lab.server(lab.repository('project', 20), await lab.model());
  const surface = JSON.stringify((await client.listTools()).tools) + client.getInstructions();
  const reply = async (task: string, verification: string) =>
    (await raw('glm_delegate', { task, verification, wait_seconds: 600 })).text.length;
  const bulky = plan(`touch ${'long-name-'.repeat(10)}{1..500}`, say('"quoted" '.repeat(850)));
  return [
    atMost('Tool list and server instructions', surface.length, 8000, ' characters'),
    atMost('Reply for a plain finished run', await reply(plan('touch out.txt'), 'test -f out.txt'), 500, ' characters'),
    atMost(
      'Reply for a long answer, 500 files and a failed check',
      await reply(bulky, 'seq 100000; false'),
      10_000,
      ' characters',
    ),
  ];
}
