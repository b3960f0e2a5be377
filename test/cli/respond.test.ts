import { readdirSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Questions } from '../../src/run/permissions/questions.ts';
import { bash } from '../../src/scripted/model.ts';
import { Answers } from '../../src/store/answers.ts';
import { hasSandbox, holdUntil, MAIN, obedient, plan } from '../support/product.ts';
import { scratch } from '../support/scratch.ts';
import { dirtyWorld, json, noTmux, RESTORE, terminal } from './support.ts';

test("a server's requests are answered from a terminal and from another server, each once", async () => {
  const w = await dirtyWorld();
  const [driver, other] = [await w.serve(), await w.serve()];
  const run = await driver.run(plan(RESTORE, `${RESTORE} && true`, 'echo again > a.txt', RESTORE));
  const first = run.permission.request_id;
  expect((await other.wait(run)).permission).toEqual(run.permission);
  const waited = await w.gsa(['wait', run.run_id, '--timeout', '0', '--json']);
  expect(waited.exitCode).toBe(6);
  expect((await json(waited)).respond).toEqual([`gsa respond ${first} allow`, `gsa respond ${first} deny`]);

  const reasons = ['Heron.', 'Otter.', 'Stoat.'];
  const rivals = await Promise.all(reasons.map((reason) => w.gsa(['respond', first, 'DENY', '--reason', reason])));
  const winners = reasons.filter((_, at) => rivals[at].exitCode === 0);
  expect(winners).toHaveLength(1);
  for (const lost of rivals.filter(({ exitCode }) => exitCode !== 0))
    expect(lost).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('already answered') });

  const second = (await other.wait(run)).permission.request_id;
  expect(w.results()).toEqual([expect.stringContaining(winners[0])]);
  expect((await w.gsa(['respond', first, 'allow'])).stderr).toContain(`now waits for ${second}`);
  const answer = { request_id: second, allow: true, remember: true, wait_seconds: 50 };
  expect(await other.call('glm_respond', answer)).toMatchObject({ state: 'completed', denied: 1 });
  expect(w.text('a.txt')).toBe('committed');
  expect(readdirSync(`${w.sessionRoot}/agents/${run.agent_id}/answers`)).toEqual([]);
});

test('bad answers are refused, and so is one to a suspended or a dead driver', async () => {
  const w = await dirtyWorld();
  const id = await w.detach(plan(RESTORE));
  const request = await w.requestOf(id);
  const refusal = async (...args) => {
    const { exitCode, stderr } = await w.gsa(['respond', ...args]);
    expect(exitCode).toBe(2);
    return stderr;
  };
  expect(await refusal(id, 'allow')).toContain("is not a request's id");
  expect(await refusal('../../x-1:1', 'allow')).toContain("is not a request's id");
  expect(await refusal('nobody-1:1', 'allow')).toContain('Unknown id');
  expect(await refusal(`${id}:2`, 'allow')).toContain(`now waits for ${request}`);
  expect(await refusal(request, 'maybe')).toContain('one of allow, deny');
  expect(await refusal(request, 'deny', '--remember')).toContain('Only an allowed call');

  process.kill(w.driverOf(id), 'SIGSTOP');
  const unheard = await refusal(request, 'allow').finally(() => process.kill(w.driverOf(id), 'SIGCONT'));
  expect(unheard).toContain('did not take the answer');
  expect(await w.requestOf(id)).toBe(request);

  process.kill(w.driverOf(id), 'SIGKILL');
  expect(await refusal(request, 'allow')).toMatch(/has stopped.*`gsa continue`/);
  expect(w.text('a.txt')).toBe('dirty');
});

test("a request during a team's merge ends a wait in another process, and is answered there", async () => {
  const script = (request) =>
    request.prompt.includes('conflict markers')
      ? ([bash(RESTORE), bash('echo both > a.txt')][request.step] ?? 'Resolved.')
      : obedient(request);
  const w = await dirtyWorld({ script });
  const tasks = [{ task: plan(`echo agent > a.txt; ${holdUntil('go')}`), verification: 'true' }];
  const { runs } = await (await w.serve()).call('glm_delegate_parallel', { tasks, apply: true, wait_seconds: 0 });
  await w.reached('go');
  w.write({ 'a.txt': 'mine\n' });
  w.open('go');
  const asked = await w.gsa(['wait', runs[0].run_id]);
  expect(asked).toMatchObject({ exitCode: 6, stdout: expect.stringContaining(RESTORE) });
  expect((await w.gsa(/gsa (respond \S+ deny)/.exec(asked.stdout)[1].split(' '))).exitCode).toBe(0);
  expect((await w.gsa(['wait', runs[0].run_id])).exitCode).toBe(0);
  expect(w.text('a.txt')).toBe('both\n');
});

test.skipIf(noTmux)('a run in the foreground takes an answer from elsewhere, and the next at its prompt', async () => {
  const w = await dirtyWorld();
  w.write({ 'task.md': plan(RESTORE, 'git reset --hard') });
  const t = terminal(w, { rows: 50 });
  t.type('gsa run "$(cat task.md)" --verify true; echo "exit $?"');
  await t.shows(/Allow it\?/);
  const request = await w.requestOf(/\w{8}-1/.exec(t.screen())[0]);
  expect((await w.gsa(['respond', request, 'deny'])).exitCode).toBe(0);
  await t.shows(/answered elsewhere.*git reset --hard.*Allow it\?/s);
  t.type('y');
  await t.shows(/denied calls: 1.*exit 0/s);
  expect(w.text('a.txt')).toBe('committed');
});

test.each(['off', ...(hasSandbox ? ['require'] : [])])('no agent answers a request (sandbox: %s)', async (sandbox) => {
  const w = await dirtyWorld({ env: { GSA_SANDBOX: sandbox } });
  const id = await w.detach(plan(RESTORE));
  const request = await w.requestOf(id);
  const gsa = `${process.execPath} ${MAIN} respond ${request} allow`;
  const answers = `${w.sessionRoot}/agents/${id.slice(0, 8)}/answers`;
  const forge = `mkdir -p ${answers}; echo '{"allow":true}' > ${answers}/${request.replace(':', '-')}.1.json`;
  // The guard does not look into a project's scripts. Only a sandbox keeps one from writing where its user can.
  w.write({ 'task.sh': sandbox === 'off' ? gsa : `${gsa}\n${forge}` });
  await w.gsa(['run', plan(`gsa respond ${request} allow`, gsa, forge, 'sh task.sh'), '--verify', 'true']);
  expect(w.results()).toEqual([
    expect.stringMatching(/^Denied: .*another coding agent/),
    expect.stringMatching(/^Denied: .*only a person or the parent/),
    expect.stringMatching(/^Denied: .*own records/),
    expect.stringMatching(sandbox === 'off' ? /An agent cannot answer/ : /Cannot find module|Unknown id/),
  ]);
  expect(await w.requestOf(id)).toBe(request);
});

test('in any order of offers, withdrawals and time-outs, a sender has won only if its answer counted', async () => {
  const root = scratch();
  let cases = 0;
  const step = fc.record({
    kind: fc.constantFrom('offer', 'offer', 'withdraw', 'collect', 'own', 'expire'),
    sender: fc.nat(2),
  });
  const holds = async (steps) => {
    const folder = `${root}/${cases++}`;
    const offer = (reason) => new Answers(folder, 'a-1:1').offer({ allow: true, reason });
    offer('planted before the question');
    const questions = new Questions('a-1', folder, () => {});
    const limit = new AbortController();
    const counted = questions.ask({ tool: 'Bash' }, limit.signal, 1).then(
      ({ reason }) => [reason],
      () => [],
    );
    const offers = new Map();
    const winners = [];
    const withdraw = (sender) => offers.get(sender)?.() === false && winners.push(`sender ${sender}`);
    for (const { kind, sender } of steps) {
      if (kind === 'offer' && !offers.has(sender)) offers.set(sender, offer(`sender ${sender}`));
      if (kind === 'withdraw') withdraw(sender);
      if (kind === 'withdraw') offers.delete(sender);
      if (kind === 'collect') questions.collect();
      if (kind === 'own' && questions.answer('a-1:1', { allow: false, reason: 'driver' })) winners.push('driver');
      if (kind === 'expire') limit.abort();
    }
    limit.abort();
    for (const sender of offers.keys()) withdraw(sender);
    expect(winners).toEqual(await counted);
  };
  await fc.assert(fc.asyncProperty(fc.array(step, { maxLength: 8 }), holds), { seed: 15, numRuns: 150 });
});
