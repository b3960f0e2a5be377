import { expect, test } from 'vitest';
import { dirtyWorld } from '../cli/support.ts';
import { holdUntil, plan, world } from '../support/product.ts';
import { modernHost, replyIn, TASKS } from './wire.ts';

const GREY = 'git checkout -- a.txt';
const job = (...steps) => ({ task: plan(...steps), verification: 'true' });
const runIdIn = ({ taskId }) => taskId.split(/[+.]/)[0];

async function hosted(env = {}) {
  const w = await world({ files: { 'a.txt': 'committed' } });
  w.write({ 'a.txt': 'dirty' });
  return { ...w, ...modernHost(w, { capabilities: TASKS, env }) };
}

test('a call that must wait is a task that outlasts any plain wait, and the others are plain replies', async () => {
  const h = await hosted({ GSA_MAX_WAIT: '0.01' });
  const { capabilities, instructions } = await h.request('server/discover');
  expect(capabilities).toMatchObject(TASKS);
  const { tools } = await h.request('tools/list');
  expect(JSON.stringify(tools).length + instructions.length).toBeLessThanOrEqual(8000);

  const task = await h.send('glm_delegate', { ...job(`touch made; ${holdUntil('go')}`), wait_seconds: 0.01 });
  expect(task).toMatchObject({ resultType: 'task', status: 'working' });
  const run_id = runIdIn(task);
  await h.reached('go');
  expect(await h.get(task)).toMatchObject({
    status: 'working',
    statusMessage: expect.stringMatching(/^running, step 1, .*touch made/),
  });
  expect(replyIn(await h.send('glm_await', { run_id, wait_seconds: 0 }))).toMatchObject({ state: 'working' });
  expect(await h.send('glm_delegate', { task: ' ', wait_seconds: 50 })).toMatchObject({ isError: true });

  h.open('go');
  expect(await h.outcome(task)).toMatchObject({ run_id, state: 'completed', changed_files: ['made'] });
  expect(replyIn(await h.send('glm_await', { run_id })).state).toBe('completed');
  await h.request('tasks/cancel', { taskId: task.taskId });
  expect((await h.get(task)).status).toBe('completed');
  const followUp = await h.send('glm_continue', { agent_id: run_id, message: plan(holdUntil('never')) });
  expect(replyIn(followUp)).toMatchObject({ state: 'working', next: 'glm_await' });
});

test('a permission request ends a task, and the answer takes the whole wait up again', async () => {
  const h = await hosted();
  const tasks = [job(GREY), job(holdUntil('go'))];
  const { runs } = await h.outcome(await h.send('glm_delegate_parallel', { tasks, wait_seconds: 50 }));
  expect(runs).toMatchObject([{ permission: { command: GREY } }, { state: 'working' }]);

  const resumed = await h.send('glm_respond', { request_id: runs[0].permission.request_id, allow: false });
  expect(resumed.resultType).toBe('task');
  h.open('go');
  expect((await h.outcome(resumed)).runs).toMatchObject([{ state: 'completed', denied: 1 }, { state: 'completed' }]);
});

test('an answer takes up the widest wait that its request ended, even one that was over at once', async () => {
  const h = await hosted();
  const { runs } = replyIn(await h.send('glm_delegate_parallel', { tasks: [job(GREY, GREY), job(holdUntil('go'))] }));
  const run_ids = runs.map(({ run_id }) => run_id);
  await h.gsa(['wait', run_ids[0]]);
  expect(replyIn(await h.send('glm_await', { run_ids })).runs[0].permission.command).toBe(GREY);
  const { permission } = replyIn(await h.send('glm_await', { run_id: run_ids[0] }));
  const resumed = await h.send('glm_respond', { request_id: permission.request_id, allow: false });
  const second = resumed.taskId ? await h.outcome(resumed) : replyIn(resumed);
  expect(second.runs).toMatchObject([{ phase: 'awaiting_permission' }, { state: 'working' }]);

  const { request_id } = second.runs[0].permission;
  await h.gsa(['respond', request_id, 'deny']);
  const { error } = replyIn(await h.send('glm_respond', { request_id, allow: true }));
  expect(error).toContain(`glm_await with run_ids ${JSON.stringify(run_ids)}`);

  const { taskId } = await h.send('glm_await', { run_ids });
  const byTaskId = await h.send('glm_await', { run_id: taskId });
  const single = await h.send('glm_await', { run_id: run_ids[1] });
  expect(replyIn(await h.send('glm_transcript', { run_id: single.taskId })).events).not.toEqual([]);
  h.open('go');
  expect((await h.outcome(byTaskId)).runs).toMatchObject([{ denied: 2 }, { state: 'completed' }]);
});

test("stopping the task of an answer leaves a person's detached run alone", async () => {
  const w = await dirtyWorld();
  const run_id = await w.detach(plan(GREY, holdUntil('go')));
  const h = modernHost(w, { capabilities: TASKS });
  const { taskId } = await h.send('glm_respond', { request_id: await w.requestOf(run_id), allow: false });
  await h.request('tasks/cancel', { taskId });
  w.open('go');
  expect((await w.gsa(['wait', run_id])).stdout).toContain('completed');
});

test("a team's task lasts until the merge has landed, and no call hangs on the merge", async () => {
  const h = await hosted();
  const verification = `if test -f one -a -f two; then ${holdUntil('merge')}; fi; test -f one -o -f two`;
  const tasks = ['one', 'two'].map((name) => ({ task: plan(`touch ${name}`), verification }));
  const task = await h.send('glm_delegate_parallel', { tasks, apply: true, wait_seconds: 50 });
  await h.reached('merge');
  expect(await h.get(task)).toMatchObject({ status: 'working', statusMessage: expect.stringMatching(/^merging/) });
  const { merged } = replyIn(await h.send('glm_await', { run_id: task.taskId, wait_seconds: 0 }));
  const steering = await h.send('glm_continue', { agent_id: merged.agent_id, message: 'Hurry.' });
  expect(replyIn(steering).error).toMatch(/can take no message now.*glm_await/);
  h.open('merge');
  expect((await h.outcome(task)).merged).toMatchObject({ state: 'completed', changed_files: ['one', 'two'] });
  expect((await h.gsa(['watch', '--once'])).stdout).toContain('[merge]  check passed');
});

test('cancelling a task stops the work that it started, but not the work that it only awaited', async () => {
  const h = await hosted();
  const tasks = [job('touch finished'), job(holdUntil('never'))];
  const started = await h.send('glm_delegate_parallel', { tasks, apply: true, wait_seconds: 50 });
  const run_ids = started.taskId.split('.')[0].split('+');
  const standing = async () => replyIn(await h.send('glm_await', { run_ids, wait_seconds: 0 }));
  await expect.poll(async () => (await standing()).runs[0].state).toBe('completed');

  const awaiting = await h.send('glm_await', { run_ids });
  await h.request('tasks/cancel', { taskId: awaiting.taskId });
  expect((await h.get(awaiting)).status).toBe('cancelled');
  expect((await standing()).runs[1].state).toBe('working');

  await h.request('tasks/cancel', { taskId: started.taskId });
  expect((await h.get(started)).status).toBe('cancelled');
  await expect.poll(standing).toMatchObject({ runs: [{}, { state: 'cancelled' }], merged: { state: 'failed' } });
  expect(h.has('finished')).toBe(false);
});

test('the next server answers for a task, and refuses an id that names no run', async () => {
  const h = await hosted();
  const task = await h.send('glm_delegate', { ...job(holdUntil('never')), wait_seconds: 50 });
  await h.reached('never');
  await h.close();

  const later = modernHost(h, { capabilities: TASKS });
  expect(await later.outcome(task)).toMatchObject({ state: 'failed', finish_reason: 'interrupted' });
  for (const taskId of ['', 'nope', 'abcd2345-1.4f9a1c', `${task.taskId}x`, '../../etc-1.4f9a1c']) {
    for (const method of ['tasks/get', 'tasks/cancel']) {
      const refusal = { code: -32602, message: expect.stringMatching(/Unknown task.*glm_list/) };
      await expect(later.request(method, { taskId })).rejects.toMatchObject(refusal);
    }
  }
});

test('only the last 100 finished tasks are kept, and an older one is answered from its id', async () => {
  const h = await hosted();
  const { run_id } = replyIn(await h.send('glm_delegate', job(holdUntil('go'))));
  const tasks = await Promise.all(Array.from({ length: 101 }, () => h.send('glm_await', { run_id })));
  for (const { taskId } of tasks) await h.request('tasks/cancel', { taskId });
  h.open('go');
  expect((await h.get(tasks[1])).status).toBe('cancelled');
  expect(await h.outcome(tasks[0])).toMatchObject({ run_id, state: 'completed' });
});

test.each([
  { host: 'offers no tasks', capabilities: {} },
  { host: 'would block on a task', capabilities: TASKS, env: { CLAUDE_CODE_DISABLE_MCP_TASK_BACKGROUND: '1' } },
])('a host that $host gets a plain wait, with progress', async (options) => {
  const h = modernHost(await world(), options);
  const result = await h.send('glm_delegate', { ...job('true'), wait_seconds: 50 }, { _meta: { progressToken: 'p' } });
  expect(replyIn(result).state).toBe('completed');
  expect(h.received[0]).toMatchObject({ method: 'notifications/progress', params: { progressToken: 'p' } });
});
