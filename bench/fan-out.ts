import { setTimeout as sleep } from 'node:timers/promises';
import { obedient, plan } from '../test/support/client.ts';
import { interleave, type Lab, type Row, ratio } from './lab.ts';

const [TASKS, CALL_MS, AT_ONCE] = [16, 500, 4];

export async function fanOut(lab: Lab): Promise<Row[]> {
  const url = await lab.model((request) => sleep(CALL_MS).then(() => obedient(request)));
  const server = await lab.server(lab.repository('project', 200), url, { GSA_MAX_CONCURRENT: String(AT_ONCE) });
  // One tool call and the answer make two model calls.
  const tasks = Array.from({ length: TASKS }, (_, n) => ({ task: plan(`grep -rl v${n} src`), verification: 'true' }));
  const { all } = await interleave(3, {
    all: () => server.complete('glm_delegate_parallel', { tasks, profile: 'researcher' }),
  });
  const modelTime = (TASKS * 2 * CALL_MS) / AT_ONCE;
  return [ratio("16 read-only tasks at once, over the model's own time", all, modelTime)];
}
