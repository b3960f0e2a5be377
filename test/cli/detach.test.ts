import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { patienceMs } from '../../src/run/permissions/supervisor.ts';
import { loadSettings } from '../../src/settings/settings.ts';
import { service } from '../network/servers.ts';
import { lacks, noBubblewrap } from '../sandbox/machine.ts';
import { hasProc, holdUntil, MAIN, obedient, plan } from '../support/product.ts';
import { dirtyWorld, json, noTmux, RESTORE, terminal } from './support.ts';

const nothingIsLeft = (w) => hasProc && expect.poll(w.processes).toEqual([]);

test('a detached run outlives the group that started it, lands, and can be continued detached', async () => {
  const w = await dirtyWorld();
  w.write({ 'task.md': plan(`${holdUntil('go')}; echo hi > b`) });
  // The capture ends only when every holder of the pipes has let go, the spare descriptor included.
  const script = 'id=$("$@" run --detach --verify "test -f b" < task.md 3>&1); echo "$id"; kill -KILL 0';
  const caller = await execa('sh', ['-c', script, 'sh', process.execPath, MAIN], {
    cwd: w.workspace,
    env: w.environment(),
    extendEnv: false,
    detached: true,
    reject: false,
  });
  expect(caller).toMatchObject({ signal: 'SIGKILL', stdout: expect.stringMatching(/^\w{8}-1$/) });
  await w.reached('go');
  w.open('go');
  expect(await w.gsa(['wait', caller.stdout])).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining('changed: b'),
  });
  expect(w.text('b')).toBe('hi\n');

  const agent_id = caller.stdout.slice(0, 8);
  const next = await json(w.gsa(['continue', agent_id, plan(holdUntil('again')), '--detach', '--json']));
  expect(next).toMatchObject({ run_id: `${agent_id}-2`, agent_id, state: 'working' });
  await w.reached('again');
  expect(await w.gsa(['continue', agent_id, 'More.', '-d'])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('is busy'),
  });
  expect((await w.gsa(['cancel', agent_id])).stdout).toContain('cancelled');
  await nothingIsLeft(w);
});

test.skipIf(noTmux)('a detached run outlives Ctrl-C and a hang-up of its terminal', async () => {
  const w = await dirtyWorld();
  w.write({ 'task.md': plan(holdUntil('go')) });
  const t = terminal(w);
  t.type('gsa wait $(gsa run -d --verify true < task.md); echo "exit $?"');
  await t.shows(/running, step/);
  const [id] = /\w{8}-1/.exec(t.screen());
  t.press('C-c');
  await t.shows(/exit 130/);
  t.tmux('respawn-pane', '-k', 'cat');
  await w.reached('go');
  w.open('go');
  expect((await w.gsa(['wait', id])).exitCode).toBe(0);
});

test.each([
  { args: ['run', 'Do it.'], error: /verification is required/ },
  { args: ['run', '--verify', 'true'], error: /task is empty/ },
  { args: ['run', 'Do it.', '--verify', 'true', '-w', 'nowhere'], error: /does not exist/ },
  { args: ['continue', 'nope', 'Go on.', '--json'], error: /^\{"error":"Unknown id.*`gsa list`/ },
])('$args is refused in the foreground', async ({ args, error }) => {
  const w = await dirtyWorld();
  const { exitCode, stdout, stderr } = await w.gsa([...args, '--detach']);
  expect(exitCode).toBe(2);
  expect(stdout + stderr).toMatch(error);
  await nothingIsLeft(w);
});

test('a detached request waits for days, and the time limits of its run stand still', async () => {
  const w = await dirtyWorld({ env: { GSA_RUN_TIMEOUT: '12', GSA_IDLE_TIMEOUT: '0.1', GSA_STALL_TIMEOUT: '10' } });
  const id = await w.detach(plan(RESTORE));
  const asked = await w.gsa(['wait', id]);
  expect(asked.exitCode).toBe(6);
  expect(asked.stdout).toMatch(/ {4}git checkout -- a\.txt\nwhy: .*Denied in 6d23h/s);
  await sleep(12_000);
  const [, command] = /^ +gsa (respond \S+ allow)$/m.exec(asked.stdout);
  expect((await w.gsa(command.split(' '))).exitCode).toBe(0);
  expect((await w.gsa(['wait', id])).exitCode).toBe(0);
  expect(w.text('a.txt')).toBe('committed');
  await nothingIsLeft(w);
});

test("a limit that the user has set on the wait holds, and a server's default is the usual one", async () => {
  expect(patienceMs(loadSettings({}, '/'), false)).toBe(300_000);
  const w = await dirtyWorld({ env: { GSA_SUPERVISOR_TIMEOUT: '0.5' } });
  const id = await w.detach(plan(RESTORE));
  // Following a transcript goes on past a request.
  const followed = await w.gsa(['transcript', id, '--follow']);
  expect(followed).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/deny by parent\n.*timed out/) });
  expect((await w.gsa(['respond', `${id}:1`, 'allow'])).stderr).toMatch(/timed out.*has ended as completed/);
  expect(w.text('a.txt')).toBe('dirty');
});

test.skipIf(noBubblewrap || lacks('curl'))('a question about a host outlasts the command that raised it', async () => {
  const outside = await service(undefined, '127.0.0.2');
  const fetchIt = plan('sh get.sh');
  const w = await dirtyWorld({
    files: { 'get.sh': `curl -sS --max-time 2 -o got ${outside.url}` },
    script: (request) => obedient(/allowed now/.test(request.prompt) ? { ...request, prompt: fetchIt } : request),
  });
  const id = await w.detach(fetchIt, ['--verify', 'test -f got']);
  await expect.poll(() => w.requests.at(-1)?.results[0]).toMatch(/timed out/);
  await expect.poll(async () => (await w.gsa(['transcript', id])).stdout).toContain('Done.');
  expect((await w.gsa(['respond', await w.requestOf(id), 'allow'])).exitCode).toBe(0);
  expect(await json(w.gsa(['wait', id, '--json']))).toMatchObject({ state: 'completed', changed_files: ['got'] });
  expect(w.text('got')).toBe('served');
});
