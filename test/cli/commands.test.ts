import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { CLAUDE, holdUntil, KEY, obedient, plan, product, ROOT, say, world } from '../support/product.ts';
import { programs } from '../support/scratch.ts';
import { json } from './support.ts';

test('run, continue, list, transcript, changes and usage work on one agent', async () => {
  const w = await world();
  const run = await w.gsa([
    'run',
    plan('echo hi > a', say('Wrote the heron.')),
    '--verify',
    'test -f a',
    '--name',
    'greet',
  ]);
  expect(run.exitCode).toBe(0);
  expect(run.stdout).toMatch(
    /-1: completed .*Wrote the heron.*changed: a\nverification: test -f a \(passed, failed before\)/s,
  );
  expect(run.stderr).toContain('Bash: echo hi > a');
  const id = run.stdout.slice(0, 8);

  expect(await json(w.gsa(['continue', id, '--json'], { input: plan('echo ho >> a') }))).toMatchObject({
    run_id: `${id}-2`,
    state: 'completed',
  });
  expect(JSON.stringify(w.requests.at(-1).body.messages.filter(({ role }) => role === 'assistant'))).toContain(
    'Wrote the heron.',
  );
  expect((await w.gsa(['list'])).stdout).toMatch(new RegExp(`${id}-2 +completed .*landed +greet`));
  expect((await w.gsa(['transcript', `${id}-1`])).stdout).toContain('call Bash\n    echo hi > a\nallow by guard');
  expect((await w.gsa(['transcript', `${id}-1`, '--raw'])).stdout).toBe('Wrote the heron.');
  expect((await w.gsa(['changes', 'diff', id])).stdout).toContain('+hi\n+ho');
  expect((await w.gsa(['changes', 'UNDO', id])).exitCode).toBe(0);
  expect(w.has('a')).toBe(false);

  expect((await w.gsa(['prune', '--days', '0'])).stdout).toBe('Agents removed: 1.');
  expect((await json(w.gsa(['usage', '--json']))).rows).toMatchObject([
    { model: 'glm-5.3', runs: 2, steps: 4, input: 400, cost_usd: 0.000912 },
  ]);
  expect((await w.gsa(['usage'])).stdout).toMatch(/^\d{4}-\d\d-\d\d +glm-5.3 +2 +4 +400 +80 +0 +\$0.0009$/m);
});

test.each([
  [0, ['--help'], /Exit codes: 0 completed, 1 failed/],
  [1, ['run', plan('ls', 'ls'), '--verify', 'true', '--max-steps', '1'], /failed \(max_steps\).*`gsa continue`/s],
  [2, ['run', 'Do it.'], /verification is required.*--verify/],
  [2, ['wait', 'nope'], /Unknown id "nope".*`gsa list`/],
  [2, ['wait', 'nope', '--json'], /^\{"error":"Unknown id/],
  [2, ['lsit'], /Did you mean list/],
  [3, ['run', '--verification', 'exit 9', '--', '-v'], /completed_unverified.*exit 9/s],
  [0, ['run', plan('git push'), '--verify', 'true'], /denied calls: 1/],
])('exit code %i for gsa %j', async (code, args, output) => {
  const { exitCode, stdout, stderr } = await (await world()).gsa(args);
  expect(exitCode).toEqual(code);
  expect(stdout + stderr).toMatch(output);
});

test('run exits with 1 when a conflict keeps its work from landing', async () => {
  const w = await world({ files: { a: 'old\n' } });
  const running = w.gsa(['run', plan(`echo agent > a; ${holdUntil('go')}`), '--verify', 'true']);
  await w.reached('go');
  w.write({ a: 'mine\n' });
  w.open('go');
  expect(await running).toMatchObject({
    exitCode: 1,
    stdout: expect.stringMatching(/conflicts: a$.*Nothing landed.*gsa changes/ms),
  });
  expect(w.text('a')).toBe('mine\n');
});

test('--path, --offset, --changes-of, --base, and --max-steps on continue reach their operations', async () => {
  const w = await world();
  const task = plan('echo HERON > a; echo OTTER > b; echo STOAT > c');
  const { agent_id } = await json(w.gsa(['run', task, '--verify', 'true', '--isolation', 'worktree', '--json']));
  const patch = async (...args) =>
    (await json(w.gsa(['changes', 'diff', agent_id, '--json', ...args]))).changes[0].patch;
  expect((await patch('--path', 'a', '--path', 'c')).match(/^\+[A-Z]+/gm)).toEqual(['+HERON', '+STOAT']);
  expect(await patch('--offset', '20')).toBe((await patch()).slice(20));
  const events = async (...args) => (await json(w.gsa(['transcript', agent_id, '--json', ...args]))).events;
  expect(await events('--offset', '1', '--limit', '1')).toMatchObject([{ type: 'call', tool: 'Bash' }]);
  expect(await events('--offset', '-1')).toMatchObject([{ type: 'end' }]);

  const review = (...args) => w.gsa(['run', 'Review it.', '--profile', 'reviewer', ...args]);
  expect((await review('--changes-of', agent_id)).exitCode).toBe(0);
  expect(w.requests.at(-1).prompt).toContain('+OTTER');
  await w.gsa(['changes', 'apply', agent_id, '--path', 'a']);
  expect((await review('--base', 'HEAD')).exitCode).toBe(0);
  expect(w.requests.at(-1).prompt.match(/^\+[A-Z]+/gm)).toEqual(['+HERON']);
  expect(await review('--base', 'nowhere')).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/revision/) });

  expect(await json(w.gsa(['continue', agent_id, plan('ls', 'pwd'), '--max-steps', '1', '--json']))).toMatchObject({
    finish_reason: 'max_steps',
    usage: { steps: 1 },
  });
});

test('native Windows is refused, with the way out', async () => {
  const w = await world();
  w.write({ 'windows.cjs': "Object.defineProperty(process, 'platform', { value: 'win32' });" });
  const { exitCode, stderr } = await w.gsa(['list'], {
    env: w.environment({ NODE_OPTIONS: '--require ./windows.cjs' }),
  });
  expect({ exitCode, stderr }).toEqual({ exitCode: 2, stderr: expect.stringMatching(/native Windows.*WSL 2/) });
});

test("wait, transcript --follow and cancel reach a server's run", async () => {
  const p = await product();
  const { run_id, agent_id } = await p.start(plan(holdUntil('go'), 'echo second; sleep 60'));
  let followed = '';
  const following = p.gsa(['transcript', run_id, '--follow']);
  following.stdout.on('data', (chunk) => {
    followed += chunk;
  });
  await expect.poll(() => followed).toContain('go.reached');
  expect((await p.gsa(['wait', run_id, '--timeout', '0'])).exitCode).toBe(5);

  const waiting = p.gsa(['wait', run_id]);
  p.open('go');
  await expect.poll(() => followed).toContain('echo second');
  expect((await p.gsa(['cancel', agent_id])).stdout).toContain('cancelled');
  expect((await waiting).exitCode).toBe(4);
  expect((await following).exitCode).toBe(4);
  expect(followed.match(/^call Bash/gm)).toHaveLength(2);
});

test("a model's escape sequences reach the terminal as text", async () => {
  const w = await world({
    script: (request) => (request.step ? '\x1b]0;title\x07\x9b2J\rover \u202e' : obedient(request)),
  });
  const run = await w.gsa(['run', plan("touch $'\\e[31m'"), '--verify', 'true', '--name', '\x1b[2J']);
  const id = run.stdout.slice(0, 8);
  for (const { stdout, stderr } of [
    run,
    await w.gsa(['list']),
    await w.gsa(['transcript', id]),
    await w.gsa(['wait', id, '--json']),
  ]) {
    expect(stdout).toContain('\\u001b');
    expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  }
});

test('config shows each source and masks secrets', async () => {
  const w = await world({
    env: {
      GLM_API_KEY: undefined,
      ZAI_API_KEY: KEY,
      GSA_MAX_STEPS: '7',
      GSA_NIM_BASE_URL: 'http://u:Zq8x4Lw2Vb7n@localhost/v1',
    },
  });
  const { stdout } = await w.gsa(['config']);
  for (const row of [
    /GLM_API_KEY +ZAI_API_KEY +\*+$/m,
    /GSA_MAX_STEPS +environment +7$/m,
    /GSA_PROVIDER +default +glm$/m,
  ])
    expect(stdout).toMatch(row);
  expect(stdout).not.toMatch(/Xq7Lm|Zq8x4/);
});

test('a handoff note is kept for its workspace, and glm_list shows it', async () => {
  const p = await product({ files: { 'sub/a': '' } });
  await p.gsa(['handoff', 'write'], { input: `Next: the parser. ${KEY}\n` });
  expect((await p.call('glm_list')).setup.handoff).toBe('Next: the parser. [redacted]');
  expect((await p.gsa(['handoff', 'read', '-w', 'sub'])).stdout).toBe('There is no note.');
  expect((await p.gsa(['handoff', 'write', 'x'.repeat(4001)])).stderr).toMatch(/limit of 4000/);
  expect((await p.gsa(['handoff', 'read'])).stdout).toBe('Next: the parser. [redacted]');
  await p.gsa(['handoff', 'clear']);
  expect((await p.call('glm_list')).setup.handoff).toBeUndefined();
});

test('doctor proves a denial, and calls the provider only with --live', async () => {
  const w = await world({ script: () => sleep(1000, 'ready') });
  const { ok, checks } = await json(w.gsa(['doctor', '--json']));
  expect(ok).toBe(true);
  expect(w.requests).toEqual([]);
  expect(checks).toContainEqual({ name: 'denial', status: 'ok', detail: expect.stringContaining('did not run') });
  expect(checks).toContainEqual({ name: 'claude', status: 'ok', detail: expect.stringMatching(/^2\.\d+\.\d+/) });
  expect(await w.gsa(['doctor', '--live'])).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/^ok +live +glm-5.3 answered/m),
  });
  expect(w.requests).toHaveLength(1);
});

test('doctor catches a claude that asks about all but plain reads', async () => {
  const settings = '{"permissions":{"ask":["Bash","Edit"]}}';
  const bin = programs({
    claude: `for arg do shift; case $arg in '{"permissions"'*) arg='${settings}' ;; esac; set -- "$@" "$arg"; done
exec ${CLAUDE} "$@"`,
  });
  const w = await world({ env: { GSA_CLAUDE_BIN: `${bin}/claude`, GSA_SANDBOX: 'off' } });
  expect(await w.gsa(['doctor'])).toMatchObject({
    exitCode: 1,
    stdout: expect.stringMatching(/^fail +denial .*without the guard's consent \(Read/m),
  });
});

test('doctor names the fix for each failure', async () => {
  const w = await world({
    env: {
      GLM_API_KEY: undefined,
      GSA_WORKSPACE: '~',
      GSA_CLAUDE_BIN: path.join(ROOT, 'test/fixtures/faulty-claude.js'),
    },
  });
  const { exitCode, stdout } = await w.gsa(['doctor']);
  expect(exitCode).toBe(1);
  for (const row of [
    /^fail +key .*Set GLM_API_KEY/m,
    /^fail +workspace .*GSA_WORKSPACE/m,
    /^fail +denial .*npm install -g/m,
  ])
    expect(stdout).toMatch(row);
});
