import { readdirSync, readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { bash } from '../../src/scripted/model.ts';
import { edit, hasProc, hasSandbox, holdUntil, obedient, plan, product, read, say } from '../support/product.ts';
import { git } from '../support/scratch.ts';

test('delegate, await and continue fix a file and report it briefly', async () => {
  const p = await product({ files: { 'a.txt': 'old\n' } });
  const task = plan(read('a.txt'), edit('a.txt', 'old', 'new'), edit('lib/b.txt', '', 'b\n'), say('Fixed it.'));
  const started = await p.start(task, { verification: 'grep -q new a.txt' });
  expect(started.state).toBe('working');

  const { text } = await p.raw('glm_await', { run_id: started.run_id });
  expect(JSON.parse(text)).toMatchObject({
    state: 'completed',
    result: 'Fixed it.',
    changed_files: ['a.txt', 'lib/b.txt'],
    verification: { command: 'grep -q new a.txt', passed: true, exit_code: 0 },
    usage: { input: 400, output: 80, steps: 4, cost_usd: 0.000912 },
  });
  if (hasSandbox) expect(text.length).toBeLessThanOrEqual(450);

  const second = await p.next(started, plan('echo c > c.txt'));
  expect(second).toMatchObject({ state: 'completed', changed_files: ['c.txt'], usage: { steps: 2 } });
  expect(second.verification.command).toBe('grep -q new a.txt');
  expect(JSON.stringify(p.requests.at(-1).body.messages)).toContain('Fixed it.');
  expect((await p.call('glm_list')).agents).toMatchObject([{ run_id: second.run_id, usage: { steps: 6, input: 600 } }]);
  expect(statSync(p.sessionRoot).mode & 0o777).toBe(0o700);
  expect(readdirSync(path.join(p.sessionRoot, 'agents', started.agent_id))).toContain('claude-home');
});

test.each([
  ['its exit code', 'echo out; echo err >&2; exit 7', 7, 'out\nerr'],
  ['a failure early in a pipeline', 'echo x; false | cat', 1, 'x'],
  ['CRLF line ends and colours', 'printf "\\033[31mred\\033[0m"\r\nexit 3\r\n', 3, 'red'],
  [
    'a time limit',
    'echo begun; sleep 60',
    124,
    expect.stringMatching(/^begun\s+(Terminated.*\s+)?Verification timed out after 1 s/),
  ],
  ['a flood of output', 'yes | head -c 50000000; echo last; exit 2', 2, expect.stringMatching(/^….{1,2000}last$/s)],
])('verification fails by %s', async (_, verification, exit_code, output_tail) => {
  const p = await product({
    env: { GSA_VERIFY_TIMEOUT: verification.includes('sleep') ? '1' : '50', GSA_REPAIR_ROUNDS: '0' },
  });
  expect(await p.run('Do it.', { verification })).toMatchObject({
    state: 'completed_unverified',
    verification: { passed: false, exit_code, output_tail },
  });
});

test.each([
  { isGit: true, isolation: 'auto' },
  { isGit: false, isolation: 'auto' },
  { isGit: true, isolation: 'none' },
  { isGit: false, isolation: 'none' },
])(
  'changed_files covers shell edits on a dirty tree (git: $isGit, isolation $isolation)',
  async ({ isGit, isolation }) => {
    const p = await product({ git: isGit, files: { kept: '1', gone: '2', edited: '3' } });
    p.write({ kept: 'dirty', edited: 'dirty', untracked: 'mine' });
    const gitState = () =>
      isGit && [readFileSync(path.join(p.workspace, '.git/index')), git(p.workspace, 'for-each-ref')];
    const before = gitState();

    const run = await p.run(plan('rm gone; echo more >> edited; echo x > "né w"'), {
      isolation,
      verification: 'touch by-verification',
    });
    expect(run.changed_files).toEqual(['edited', 'gone', 'né w']);
    expect(gitState()).toEqual(before);
    expect(readdirSync(p.workspace).filter((name) => name !== '.git')).toEqual([
      ...(isolation === 'none' ? ['by-verification'] : []),
      'edited',
      'kept',
      'né w',
      'untracked',
    ]);
  },
);

test('a long list of changed files is summed up by folder, with its count', async () => {
  const p = await product();
  const run = await p.run(plan('mkdir d && touch d/f{1..120}'));
  expect(run.changed_files).toEqual(['d/ (120 files)']);
  expect(run.changed_files_count).toBe(120);
});

test.each(['/compact', '--help', `big ${'x'.repeat(300_000)}`].map((task) => [task.slice(0, 8), task]))(
  'a task that starts with %s reaches the model',
  async (_, task) => {
    const p = await product();
    const run = await p.run(task, { context: 'Some context.', files: ['src/a.ts'] });
    expect(run).toMatchObject({ state: 'completed', result: 'Done.' });
    for (const part of [task, 'Some context.', '- src/a.ts']) expect(p.requests[0].prompt.includes(part)).toBe(true);
    expect((await p.next(run, '/clear')).usage.steps).toBe(1);
  },
);

test('the step ceiling fails the run with the work so far, and a follow-up goes on', async () => {
  // This model goes on although it is told to finish.
  const script = (request) =>
    JSON.stringify(request.body.messages).includes('near its limit') ? bash('touch b') : obedient(request);
  const p = await product({ script });
  const run = await p.run(plan('touch a'), { max_steps: 2 });
  expect(run).toMatchObject({
    state: 'failed',
    finish_reason: 'max_steps',
    changed_files: ['a', 'b'],
    usage: { steps: 2 },
  });
  expect(run.next).toContain('glm_continue');
  expect(run.verification.passed).toBe(true);

  const followUp = await p.next(run, plan('touch c'), { max_steps: 10 });
  expect(followUp).toMatchObject({ state: 'completed', changed_files: ['c'] });
  expect(JSON.stringify(p.requests.at(-1).body.messages)).toContain('touch b');
});

test('the time ceiling fails the run with the work so far', async () => {
  const p = await product({ env: { GSA_RUN_TIMEOUT: '5' } });
  const run = await p.run(plan('touch a; sleep 60'));
  expect(run).toMatchObject({ state: 'failed', finish_reason: 'timeout', changed_files: ['a'] });
  expect(p.has('a')).toBe(true);
});

test.skipIf(!hasProc)('a child that is killed fails the run as crashed', async () => {
  const p = await product();
  const started = await p.start(plan(`touch heron; ${holdUntil('go')}`));
  await p.reached('go');
  const child = p
    .processes()
    .find(({ command, environment }) => /^\S*claude\S* -p/.test(command) && environment.includes(started.agent_id));
  process.kill(child.pid, 'SIGKILL');
  expect(await p.wait(started)).toMatchObject({
    state: 'failed',
    finish_reason: 'crashed',
    changed_files: ['heron'],
  });
  expect(p.has('heron')).toBe(true);
  expect((await p.next(started, plan('touch resumed'))).changed_files).toEqual(['resumed']);
  expect(JSON.stringify(p.requests.at(-1).body.messages)).toContain('heron');
});

test('runs queue beyond GSA_MAX_AGENTS; a wait sends progress, and cancelling it leaves the run', async () => {
  const p = await product({ env: { GSA_MAX_AGENTS: '1' } });
  const first = await p.start(plan(holdUntil('go')));
  const second = await p.start(plan('touch second'));
  expect(await p.wait(second, { wait_seconds: 0.2 })).toMatchObject({
    state: 'working',
    phase: 'queued',
    idle_seconds: expect.any(Number),
  });

  const progress = [];
  const abort = new AbortController();
  const waiting = p.call(
    'glm_await',
    { run_id: first.run_id },
    { signal: abort.signal, onprogress: ({ message }) => progress.push(message) },
  );
  await expect.poll(() => progress.at(-1)).toMatch(/^running, step 1, 120 tokens, .*Bash: touch .*go.reached/);
  abort.abort();
  await expect(waiting).rejects.toThrow();

  p.open('go');
  const { runs } = await p.call('glm_await', { run_ids: [second.run_id, first.run_id] });
  expect(runs).toMatchObject([
    { state: 'completed', changed_files: ['second'] },
    { run_id: first.run_id, state: 'completed' },
  ]);
  expect(p.has('second')).toBe(true);
});

test.skipIf(!hasProc).each(['auto', 'off'])(
  'cancel ends the whole tree and keeps the edits (sandbox %s)',
  async (GSA_SANDBOX) => {
    const p = await product({
      env: { GSA_SANDBOX, GSA_MAX_AGENTS: '1' },
      files: { 'stubborn.sh': 'trap "" TERM; setsid sleep 6001 & touch begun; while :; do sleep 6002; done' },
    });
    const sleepers = () => p.processes().filter(({ command }) => command.startsWith('sleep 600'));
    const started = await p.start(plan('bash stubborn.sh'));
    const queued = await p.start(plan('touch never'));
    await expect.poll(() => sleepers().length).toBe(2);

    expect((await p.call('glm_cancel', { agent_id: queued.agent_id })).state).toBe('cancelled');
    expect(await p.call('glm_cancel', { agent_id: started.agent_id })).toMatchObject({
      state: 'cancelled',
      changed_files: ['begun'],
    });
    expect(sleepers()).toEqual([]);
    expect(p.has('begun')).toBe(true);
    expect(p.has('never')).toBe(false);
    await expect(p.next(started, 'More.')).rejects.toThrow(/closed.*glm_delegate/);
  },
);

test.skipIf(!hasProc)('an idle child is released, and comes back with its history', async () => {
  const p = await product({ env: { GSA_IDLE_TIMEOUT: '0.5' } });
  const run = await p.run(plan(say('Remember the heron.')));
  await expect.poll(() => p.processes().filter(({ command }) => command.includes('--bare'))).toEqual([]);
  await expect.poll(() => readdirSync(path.join(p.sessionRoot, 'agents'))).toEqual([run.agent_id]);

  expect((await p.next(run, 'Again.')).state).toBe('completed');
  expect(JSON.stringify(p.requests.at(-1).body.messages.filter(({ role }) => role === 'assistant'))).toContain('heron');
});

test.skipIf(!hasProc)('a follow-up reuses the child, and only a few stay alive', async () => {
  const p = await product();
  const children = () => p.processes().filter(({ command }) => /^\S*claude\S* -p/.test(command));
  const childOf = ({ agent_id }) => children().find(({ environment }) => environment.includes(agent_id))?.pid;
  const first = await p.run(plan('touch a'));
  const pid = childOf(first);
  await p.next(first, plan('touch b'));
  expect(childOf(first)).toBe(pid ?? 'a pid');

  for (let count = 0; count < 4; count++) await p.run('Again.');
  await expect.poll(() => childOf(first)).toBeUndefined();
  expect(children().length).toBeLessThanOrEqual(5);
});

test.skipIf(!hasProc)('a server holds no child until it is called, and one spare once a run has ended', async () => {
  const p = await product();
  const children = () => p.processes().filter(({ command }) => /^\S*claude\S* -p/.test(command));
  await p.call('glm_list');
  expect(p.processes().map(({ pid }) => pid)).toEqual([p.pid]);

  const first = await p.start(plan(holdUntil('go')));
  const otherAgents = () => readdirSync(path.join(p.sessionRoot, 'agents')).filter((id) => id !== first.agent_id);
  await p.reached('go');
  expect(otherAgents()).toEqual([]);
  p.open('go');
  await p.wait(first);
  const idleChildren = () => children().filter(({ environment }) => !environment.includes(first.agent_id));
  await expect.poll(idleChildren).toHaveLength(1);
  const [{ pid }] = idleChildren();
  const [spare] = otherAgents();
  expect(p.requests).toHaveLength(2);

  p.write({ 'later.txt': 'written after the spare started' });
  const second = await p.run(plan('cat later.txt'));
  expect(second).toMatchObject({ agent_id: spare, state: 'completed' });
  expect(p.results()).toEqual(['written after the spare started']);
  expect(p.requests[2].body.messages).toHaveLength(1);
  expect(children().find(({ environment }) => environment.includes(spare)).pid).toBe(pid);
});

test('GSA_ISOLATION sets the default, and an argument overrides it', async () => {
  const p = await product({ env: { GSA_ISOLATION: 'worktree' } });
  expect((await p.run(plan('touch waits'))).next).toContain('glm_changes');
  expect(p.has('waits')).toBe(false);
  await p.run(plan('touch lands'), { isolation: 'auto' });
  expect(p.has('lands')).toBe(true);
});

test('the transcript pages through calls, verdicts and results', async () => {
  const p = await product();
  const { run_id } = await p.run(plan('echo hello', 'sudo ls', say('Bye.')));
  const page = (args) => p.call('glm_transcript', { run_id, ...args });

  expect(await page({ offset: 1, limit: 3 })).toMatchObject({
    total: 10,
    next_offset: 4,
    events: [
      { type: 'call', input: { command: 'echo hello' } },
      { type: 'verdict', decision: 'allow' },
      { type: 'result', text: 'hello' },
    ],
  });
  const rest = await page({ offset: 4 });
  expect(rest.events.map((event) => event.decision ?? event.type)).toEqual([
    'call',
    'deny',
    'result',
    'message',
    'verification',
    'end',
  ]);
  expect(rest.next_offset).toBeUndefined();
  expect((await page({ offset: -1 })).events).toEqual([{ type: 'end', state: 'completed' }]);
  expect((await page({ raw: true })).result).toBe('Bye.');
});
