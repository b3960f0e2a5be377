import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import which from 'which';
import { CLAUDE, hasProc, hasSandbox, plan, product } from '../support/product.ts';
import { programs, scratch } from '../support/scratch.ts';

test.each([
  ['no key', { GLM_API_KEY: undefined }, /No API key.*GLM_API_KEY.*NVIDIA_API_KEY/],
  [
    'no claude',
    { GSA_CLAUDE_BIN: '~/missing/claude' },
    /not found.*npm install -g @anthropic-ai\/claude-code.*GSA_CLAUDE_BIN/,
  ],
  ['no git', { PATH: '/nonexistent' }, /git was not found on PATH/],
  ['a bad setting', { GSA_SANDBOX: 'maybe' }, /GSA_SANDBOX="maybe".*auto, require, off/],
  ['a missing workspace', { GSA_WORKSPACE: '~/gone' }, /gone does not exist.*GSA_WORKSPACE/],
  ['the home folder', { GSA_WORKSPACE: '~/' }, /home folder/],
  ['the root', { GSA_WORKSPACE: '/' }, /root folder/],
])('with %s the server starts, and names the cause and the fix', async (_, env, message) => {
  const p = await product({ env });
  const { setup, agents } = await p.call('glm_list');
  expect(setup.ready).toBe(false);
  expect(setup.problems[0]).toMatch(message);
  expect(agents).toEqual([]);
  await expect(p.run('Do it.')).rejects.toThrow(message);
  expect(existsSync(p.sessionRoot)).toBe(false);
});

test.skipIf(!hasProc || !hasSandbox)(
  'a broken sandbox refuses runs until it works, and one fault is passed over',
  async () => {
    const faults = scratch({ lasting: '', passing: '' });
    const bin = programs({
      bwrap: `if [ -e ${faults}/lasting ] || rm ${faults}/passing 2>/dev/null; then echo 'no namespace' >&2; exit 1; fi
exec ${which.sync('bwrap')} "$@"`,
    });
    const p = await product({ env: { PATH: `${bin}:${process.env.PATH}` } });
    const refusal = /no namespace.*user namespaces.*GSA_SANDBOX=auto/;
    await expect(p.run('Do it.')).rejects.toThrow(refusal);
    const { setup } = await p.call('glm_list');
    expect(setup).toMatchObject({ ready: false, problems: [expect.stringMatching(refusal)] });
    expect(setup.warnings).toBeUndefined();
    const mistyped = await p.serve({ env: { GSA_SANDBOX: 'of' } });
    await expect(mistyped.run('Do it.')).rejects.toThrow(/GSA_SANDBOX="of"/);
    expect(p.requests).toEqual([]);

    rmSync(`${faults}/lasting`);
    const run = await p.run('Do it.');
    expect(run.state).toBe('completed');
    expect(run.notes).toBeUndefined();
    expect(existsSync(`${faults}/passing`)).toBe(false);
  },
);

test('a claude that is old or gives no version is refused, and a good one is asked once', async () => {
  const state = scratch();
  const claude = path.join(programs({ claude: '' }), 'claude');
  const install = (answer) =>
    writeFileSync(
      claude,
      `#!/bin/sh\nif [ "$1" = --version ]; then echo asked >> ${state}/log; ${answer}; exit; fi\nexec ${CLAUDE} "$@"\n`,
    );
  const p = await product({ env: { GSA_CLAUDE_BIN: claude, GSA_SANDBOX: 'off' } });
  const old = /too old: before 2\.1\.166.*npm install -g/;
  const unreadable = /cannot be read.*2\.1\.166 or later.*npm install -g/;
  for (const [answer, message] of [
    ['echo "2.1.165 (Claude Code)"', old],
    ['echo "2.1.81 (Claude Code)"', old],
    ['echo "node 22.3.0"; echo "1.9.999 (Claude Code)"', old],
    ['echo hello', unreadable],
    ['true', unreadable],
    ['echo "2.1.358 (Claude Code)"; false', unreadable],
  ]) {
    install(answer);
    await expect(p.run('Do it.')).rejects.toThrow(message);
  }
  expect(p.requests).toEqual([]);

  rmSync(`${state}/log`);
  install('echo "2.10.0 (Claude Code)"');
  const run = await p.run('Do it.');
  expect((await p.next(run, 'Again.')).state).toBe('completed');
  expect(readFileSync(`${state}/log`, 'utf8')).toBe('asked\n');

  install('echo "2.1.100 (Claude Code)"');
  await expect(p.next(run, 'Again.')).rejects.toThrow(old);
});

test('bad arguments are refused before they cost a token', async () => {
  const p = await product({ env: { GSA_MODELS: 'glm-5.3[1m], glm-4.7' } });
  const refusals = [
    [{ verification: undefined }, /verification is required/],
    [{ verification: ' ' }, /verification must be a shell command/],
    [{ verification: 'npm test && git push' }, /guard refuses this verification/],
    [{ task: '\n' }, /task is empty/],
    [{ task: 'x'.repeat(12_000_000) }, /too long.*limit of 1000000/],
    [{ cwd: '/srv' }, /"cwd".*The arguments are: .*workspace/],
    [{ profile: 'boss' }, /profile.*reviewer/],
    [{ provider: 'nim' }, /NVIDIA_API_KEY/],
    [{ model: 'glm-9' }, /GSA_MODELS does not allow glm-9.*glm-4.7/],
    [{ model: '--help' }, /not a model name/],
  ];
  for (const [args, message] of refusals) await expect(p.run('Do it.', args)).rejects.toThrow(message);

  const tasks = Array.from({ length: 65 }, () => ({ task: 't', verification: 'true' }));
  await expect(p.call('glm_delegate_parallel', { tasks })).rejects.toThrow(/at most 64/);
  for (const id of ['nope', '../../etc', '']) {
    await expect(p.call('glm_transcript', { run_id: id })).rejects.toThrow(/Unknown id.*glm_list/);
    await expect(p.call('glm_cancel', { agent_id: id })).rejects.toThrow(/Unknown id.*glm_list/);
  }
  await expect(p.call('glm_await')).rejects.toThrow(/Pass run_id/);
  expect(p.requests).toEqual([]);
});

test('ordinary variation in arguments just works', async () => {
  const p = await product({ files: { 'sub dir/a': '' }, env: { GSA_MODELS: 'glm-4.7' } });
  const run = await p.run(plan('touch made'), {
    workspace: ` "${path.join(p.workspace, 'sub dir')}/" `,
    profile: 'Coder',
    model: 'GLM-4.7',
    name: null,
    // The caller wrote it, so the grey area is no reason to refuse it.
    verification: 'git checkout -- a || true',
  });
  expect(run).toMatchObject({ state: 'completed', changed_files: ['made'] });
  expect(p.requests[0].body.model).toBe('glm-4.7');
  expect((await p.call('glm_await', { run_id: ` ${run.agent_id.toUpperCase()} ` })).run_id).toBe(run.run_id);
});

test('a full queue refuses the next run, and keeps those that it has', async () => {
  const p = await product({ env: { GSA_MAX_AGENTS: '1' } });
  const tasks = Array(50).fill({ task: plan('sleep 60'), verification: 'true' });
  let runs;
  for (let call = 0; call < 20; call++)
    ({ runs } = await p.call('glm_delegate_parallel', { tasks, isolation: 'none' }));
  await expect(p.start('One more.')).rejects.toThrow(/queue is full.*1000 runs/);
  await p.call('glm_cancel', { agent_id: runs[0].agent_id });
  expect((await p.start('One more.')).phase).toBe('queued');

  await p.close();
  expect((await (await p.serve()).wait(runs[49])).finish_reason).toBe('interrupted');
});
