import { spawn } from 'node:child_process';
import {
  appendFileSync,
  cpSync,
  existsSync,
  readdirSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import path from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { hasProc, holdUntil, plan, product, ROOT, world } from '../support/product.ts';

const files = { 'daemon.sh': 'setsid sleep 6005 >/dev/null 2>&1 &' };
const inAgent = (p, { agent_id }, name) => path.join(p.sessionRoot, 'agents', agent_id, name);

describe.skipIf(!hasProc)('a server that ends', () => {
  const endings = ['stdin', 'SIGTERM', 'SIGINT', 'SIGKILL']
    .flatMap((how) => ['auto', 'off'].map((sandbox) => ({ how, sandbox, isolation: 'auto' })))
    .concat({ how: 'SIGKILL', sandbox: 'auto', isolation: 'none' });

  test.each(endings)(
    'by $how leaves its work and no process, and the next resumes its run (sandbox $sandbox, isolation $isolation)',
    async ({ how, sandbox, isolation }) => {
      const p = await product({ files, env: { GSA_SANDBOX: sandbox } });
      const bystander = spawn('sleep', ['6005']);
      onTestFinished(() => void bystander.kill());
      const run = await p.start(plan('sh daemon.sh', `touch heron; ${holdUntil('go')}`), { isolation });
      await p.reached('go');

      if (how === 'stdin') await p.close();
      else process.kill(p.pid, how);
      await expect.poll(() => p.has('heron')).toBe(true);
      await expect.poll(p.processes).toEqual([]);
      expect(bystander.exitCode).toBe(null);
      expect(bystander.signalCode).toBe(null);
      expect(readdirSync(path.join(p.sessionRoot, 'agents'))).toEqual([run.agent_id]);
      p.write({ 'mine.txt': 'written after the crash' });

      const next = await p.serve();
      const interrupted = { state: 'failed', finish_reason: 'interrupted' };
      expect((await next.call('glm_list')).agents).toMatchObject([{ run_id: run.run_id, ...interrupted }]);
      expect(await next.wait(run)).toMatchObject({ ...interrupted, changed_files: ['heron'] });
      expect((await next.events(run)).filter(({ type }) => type === 'call')).toHaveLength(2);
      expect((await next.next(run, plan('touch resumed'))).state).toBe('completed');
      expect(JSON.stringify(p.requests.at(-1).body.messages)).toContain('heron');
    },
  );

  test('with its watchdog is cleaned up after by the next, and a queued task is not lost', async () => {
    const p = await product({ files, env: { GSA_SANDBOX: 'off', GSA_MAX_AGENTS: '1' } });
    const run = await p.start(plan('sh daemon.sh; touch heron', holdUntil('go')));
    const queued = await p.start(plan('touch at-last'));
    await p.reached('go');
    process.kill(p.processes().find(({ command }) => command.includes('gsa-watchdog')).pid, 'SIGKILL');
    process.kill(p.pid, 'SIGKILL');
    await expect.poll(() => p.processes().some(({ pid }) => pid === p.pid)).toBe(false);

    const next = await p.serve();
    expect(await next.wait(run)).toMatchObject({ finish_reason: 'interrupted', changed_files: ['heron'] });
    expect(p.has('heron')).toBe(true);
    expect(p.processes().filter(({ command }) => command === 'sleep 6005')).toEqual([]);
    expect(await next.next(queued, 'Go on.')).toMatchObject({ state: 'completed', changed_files: ['at-last'] });
  });
});

test('two servers share agents: one sees the live run of the other, cancels it, and takes turns with an agent', async () => {
  const p = await product();
  const other = await p.serve();
  const shared = await p.run('First word.');
  await other.next(shared, 'Second word.');
  await p.next(shared, 'Third word.');
  expect(JSON.stringify(p.requests.at(-1).body.messages).match(/[A-Z][a-z]+ word/g)).toEqual([
    'First word',
    'Second word',
    'Third word',
  ]);

  const raced = await Promise.allSettled(
    [p, other].map((server) => server.next(shared, plan(`touch heron; ${holdUntil('go')}`), { wait_seconds: 0 })),
  );
  expect(raced.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  const bystander = raced[0].status === 'rejected' ? p : other;
  await p.reached('go');
  expect((await bystander.call('glm_list')).agents).toMatchObject([{ state: 'working' }]);
  expect(await bystander.call('glm_cancel', { agent_id: shared.agent_id })).toMatchObject({
    state: 'cancelled',
    changed_files: ['heron'],
  });
});

test('a damaged record costs only itself, and a newer format is refused by name', async () => {
  const p = await product();
  const [whole, torn, newer] = [await p.run('One.'), await p.run('Two.'), await p.run('Three.')];
  appendFileSync(inAgent(p, whole, 'runs/1.jsonl'), '\n{"format":2,"at":');
  writeFileSync(inAgent(p, torn, 'runs/1.json'), '{"format":2,"agentId":');
  writeFileSync(inAgent(p, newer, 'agent.json'), '{"format":3}');

  const next = await p.serve();
  expect(await next.call('glm_list')).toMatchObject({
    agents: [{ agent_id: whole.agent_id }],
    setup: {
      ready: true,
      warnings: expect.arrayContaining([
        expect.stringMatching(/format 3/),
        expect.stringMatching(/1\.json is damaged/),
      ]),
    },
  });
  expect((await next.events(whole)).at(-1)).toEqual({ type: 'end', state: 'completed' });
  await expect(next.wait(newer)).rejects.toThrow(/has format 3.*reads .*2.*Upgrade/);
  expect((await next.next(torn, 'Again.', { verification: 'true' })).state).toBe('completed');
});

test.skipIf(!existsSync('/dev/full'))('on a full disk a run still reports, and says what was not stored', async () => {
  const p = await product();
  const run = await p.start(plan(holdUntil('go')));
  await p.reached('go');
  rmSync(inAgent(p, run, 'runs/1.jsonl'));
  symlinkSync('/dev/full', inAgent(p, run, 'runs/1.jsonl'));
  p.open('go');
  const { state, notes } = await p.wait(run);
  expect(state).toBe('completed');
  expect(notes.at(-1)).toMatch(/not stored.*ENOSPC.*Free some disk space/);
});

test('a session root that cannot be written refuses the run', async () => {
  const p = await product({ homeFiles: { file: '' }, env: { GSA_SESSION_ROOT: '~/file/sessions' } });
  await expect(p.run('Do it.')).rejects.toThrow(/Cannot write.*GSA_SESSION_ROOT/);
});

test('a server prunes old agents, but not recent ones or unapplied work', async () => {
  const p = await product();
  const [old, unapplied, recent] = [
    await p.run(plan('touch a')),
    await p.run(plan('touch b'), { isolation: 'worktree' }),
    await p.run(plan('touch c')),
  ];
  await p.close();
  const longAgo = new Date(Date.now() - 31 * 86_400_000);
  for (const run of [old, unapplied]) utimesSync(inAgent(p, run, 'runs'), longAgo, longAgo);
  rmSync(path.join(p.sessionRoot, 'last-prune'), { force: true });

  const next = await p.serve();
  await expect.poll(() => existsSync(inAgent(p, old, ''))).toBe(false);
  expect(JSON.parse((await p.gsa(['prune', '--json'])).stdout)).toEqual({
    removed: 0,
    unapplied: [unapplied.agent_id],
  });
  expect((await next.change('apply', unapplied)).state).toBe('applied');
  expect((await next.change('undo', recent)).state).toBe('undone');
});

test('the example session root opens', async () => {
  const w = await world();
  cpSync(path.join(ROOT, '.gsa-sessions.example'), w.sessionRoot, { recursive: true });
  const { agents } = JSON.parse((await w.gsa(['list', '--all', '--json'])).stdout);
  expect(agents).toMatchObject([{ name: 'fix sum', state: 'completed', usage: { steps: 8 } }]);

  const server = await w.serve();
  const first = { run_id: `${agents[0].agent_id}-1` };
  expect(await server.wait(first)).toMatchObject({ state: 'completed', changed_files: ['sum.js'], denied: 1 });
  expect((await server.events(first)).filter(({ decision }) => decision === 'deny')).toHaveLength(1);
  expect((await server.change('diff', agents[0])).patch).toContain('+export const sum = (a, b) => a + b;');
});
