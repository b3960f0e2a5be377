// Roots and the host's supervisors on MCP 2026-07-28, where they go through `input_required`.
import { mkdirSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { holdUntil, plan, world } from '../support/product.ts';
import { modernHost, replyIn, TASKS } from './wire.ts';

const GREY = 'git checkout -- a.txt';
const job = (...steps) => ({ task: plan(...steps), verification: 'true', wait_seconds: 50 });
const sampled = (text) => ({ model: 'host', role: 'assistant', content: { type: 'text', text } });
const ALLOW = { action: 'accept', content: { allow: true } };

async function hosted(capabilities, env = {}) {
  const w = await world({ files: { 'a.txt': 'committed' } });
  w.write({ 'a.txt': 'dirty' });
  const host = modernHost(w, { capabilities, env });
  /** The reply, whether the call becomes a task or not. */
  const reply = async (tool, args, answer) => {
    const result = await host.call(tool, args, answer);
    return result.resultType === 'task' ? host.outcome(result, answer) : replyIn(result);
  };
  const verdicts = async ({ run_id }) =>
    (await reply('glm_transcript', { run_id, limit: 200 })).events
      .filter(({ type, by }) => type === 'verdict' && by !== 'guard')
      .map(({ decision, by }) => `${decision} ${by}`);
  return { ...w, ...host, reply, verdicts, ran: () => w.text('a.txt') === 'committed' };
}

describe.each([
  { way: 'a plain call', offers: {} },
  { way: 'a task', offers: TASKS },
])('in $way', ({ offers }) => {
  test('roots are asked for at each call, and an unusable answer leaves the last one', async () => {
    const h = await hosted({ ...offers, roots: {} });
    const other = path.join(h.root, 'other tree');
    mkdirSync(other);
    const at = (folder) => () => ({ roots: [{ uri: pathToFileURL(folder).href }] });
    expect((await h.reply('glm_list', {}, at(h.workspace))).setup.workspace).toBe(h.workspace);
    expect(await h.reply('glm_delegate', job('touch moved'), at(other))).toMatchObject({ workspace: other });
    expect(h.has(`${other}/moved`)).toBe(true);
    expect(await h.reply('glm_list', {}, () => undefined)).toMatchObject({ setup: { workspace: other }, agents: [{}] });
    expect((await h.send('glm_list', { workspace: h.workspace })).resultType).toBe('complete');
  });

  test('only an accepted form with allow set lets a call run', async () => {
    const h = await hosted({ ...offers, elicitation: {} }, { GSA_SUPERVISOR: 'elicitation' });
    const answers = [{ ...ALLOW, action: 'decline' }, { action: 'accept', content: { allow: 'true' } }, ALLOW];
    const run = await h.reply('glm_delegate', job(GREY, `${GREY} `, `${GREY};`), ({ params }) => {
      expect(params.message).toContain(GREY);
      return answers.shift();
    });
    expect(await h.verdicts(run)).toEqual(['deny elicitation', 'deny elicitation', 'allow elicitation']);
    expect(h.ran()).toBe(true);
    expect(h.received.filter(({ method }) => method)).toEqual([]);
  });

  test("the host's model rules, and a broken answer passes the call to the parent", async () => {
    const h = await hosted({ ...offers, sampling: {} });
    const answers = [sampled('DENY: no'), { nonsense: true }];
    const run = await h.reply('glm_delegate', job(GREY, `${GREY};`), () => answers.shift());
    expect(run.phase).toBe('awaiting_permission');
    expect(await h.verdicts(run)).toEqual(['deny sampling', 'escalate sampling']);
    expect(h.ran()).toBe(false);
  });

  test('more questions than a host takes in one call end it, and the next call goes on', async () => {
    const h = await hosted({ ...offers, sampling: {} });
    const steps = Array.from({ length: 17 }, (_, n) => `${GREY} # ${n}`);
    let run = await h.reply('glm_delegate', job(...steps), () => sampled('DENY'));
    expect(run).toMatchObject({ state: 'working', next: 'glm_await' });
    while (run.state === 'working') run = await h.reply('glm_await', { run_id: run.run_id }, () => sampled('DENY'));
    expect(await h.verdicts(run)).toEqual(Array(17).fill('deny sampling'));
  });
});

test('a question waits for a call about its own run, and one that the host drops goes to the parent', async () => {
  const h = await hosted({ sampling: {} });
  const start = async (step) => replyIn(await h.send('glm_delegate', { ...job(step), wait_seconds: 0 }));
  const [{ run_id }, other] = [await start(GREY), await start(holdUntil('never'))];
  const asked = await h.send('glm_await', { run_id });
  expect(asked.resultType).toBe('input_required');
  expect((await h.send('glm_await', { run_id: other.run_id, wait_seconds: 0 })).resultType).toBe('complete');
  expect(replyIn(await h.send('glm_await', { run_id })).phase).toBe('awaiting_permission');

  const inputResponses = { [Object.keys(asked.inputRequests)[0]]: sampled('ALLOW') };
  const late = () => h.send('glm_await', { run_id }, { inputResponses, requestState: asked.requestState });
  expect(replyIn(await late()).phase).toBe('awaiting_permission');
  expect(replyIn(await late()).error).toMatch(/already used/);
});

test('a form that nobody answers denies, and its task goes on', async () => {
  const env = { GSA_SUPERVISOR: 'elicitation', GSA_SUPERVISOR_TIMEOUT: '0.3' };
  const h = await hosted({ ...TASKS, elicitation: { form: {} } }, env);
  const task = await h.send('glm_delegate', job(GREY));
  await expect.poll(async () => (await h.get(task)).status).toBe('completed');
  expect(await h.verdicts(await h.outcome(task))).toEqual(['deny elicitation']);
  expect(h.ran()).toBe(false);
});

test('a form that is open shows as the status, and the time limit of its run stands still', async () => {
  const h = await hosted({ ...TASKS, elicitation: {} }, { GSA_SUPERVISOR: 'elicitation', GSA_RUN_TIMEOUT: '8' });
  const task = await h.send('glm_delegate', job(GREY));
  const { statusMessage } = await h.next(task);
  expect(statusMessage).toContain(`Asking the elicitation supervisor about Bash: ${GREY}`);
  const standing = () => h.gsa(['wait', task.taskId, '--timeout', '9', '--json']);
  expect(JSON.parse((await standing()).stdout).state).toBe('working');
  expect((await h.outcome(task, () => ALLOW)).state).toBe('completed');
});
