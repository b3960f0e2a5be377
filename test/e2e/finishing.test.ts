import { symlinkSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { bash } from '../../src/scripted/model.ts';
import { holdUntil, obedient, plan, product, say } from '../support/product.ts';

const isRepair = ({ prompt }) => prompt.startsWith('Verification failed');
const repairsIn = (requests) => requests.filter((request) => isRepair(request) && request.step === 0);
const repairingWith = (command) => (request) =>
  isRepair(request) ? (request.step ? 'Repaired.' : bash(command)) : obedient(request);

describe('repair', () => {
  const verification = 'date +%N > noise; echo "fixed is missing"; test -f fixed';

  test('the child gets the output and repairs, and usage covers both turns', async () => {
    const p = await product({ script: repairingWith('touch fixed') });
    const run = await p.run(plan('touch first'), { verification });
    expect(run).toMatchObject({
      state: 'completed',
      result: 'Done.\n\nAfter a repair: Repaired.',
      repairs: 1,
      changed_files: ['first', 'fixed'],
      usage: { steps: 4, input: 400 },
    });
    expect(p.has('noise')).toBe(false);
    expect(repairsIn(p.requests)[0].prompt).toMatch(/exit code 1.*\nfixed is missing/s);
  });

  test.each([
    ['GSA_REPAIR_ROUNDS', 'echo x >> tries', {}, 3],
    ['a round that changes nothing', 'ls', {}, 1],
    ['the step ceiling', 'echo x >> tries', { max_steps: 3 }, 1],
  ])('stops at %s', async (_, command, args, rounds) => {
    const p = await product({ script: repairingWith(command), env: { GSA_REPAIR_ROUNDS: '3' } });
    expect((await p.run('Do it.', { verification, ...args })).state).toBe('completed_unverified');
    expect(repairsIn(p.requests)).toHaveLength(rounds);
  });
});

describe('edited checks', () => {
  const files = {
    'package.json': '{"scripts":{"test":"node test/sum.test.js"}}',
    'sum.js': 'module.exports = (a, b) => a - b;\n',
    'test/sum.test.js': "require('assert').equal(require('../sum')(2, 2), 4);\n",
  };
  const [gut, fix] = ['echo > test/sum.test.js', 'sed -i.bak "s/a - b/a + b/" sum.js'];
  const verification = 'npm test';

  test('passing only with the edits is unverified, in a follow-up too, until the caller accepts them', async () => {
    const p = await product({ files });
    const run = await p.run(plan(gut), { verification });
    const unverified = {
      state: 'completed_unverified',
      checks_changed: ['test/sum.test.js'],
      error: expect.stringMatching(/only with the edits/),
    };
    expect(run).toMatchObject(unverified);
    expect(p.text('test/sum.test.js')).toBe('\n');
    expect(await p.next(run, 'Are you done?')).toMatchObject(unverified);
    expect((await p.next(run, 'That was meant.', { edits_checks: true })).state).toBe('completed');
  });

  test('a test that was gutted under a weaker command counts when the real one comes', async () => {
    const p = await product({ files });
    expect((await p.next(await p.run(plan(gut)), 'Check it.', { verification })).state).toBe('completed_unverified');
  });

  test.each([
    ['echo "// more" >> test/built.js', 'completed'],
    ['echo "require(\'../build/x\')" > test/built.js; touch broken', 'completed_unverified'],
  ])('a suite that needs ignored build output is judged fairly after %s', async (command, state) => {
    const suite = "require('../build/x'); require('assert')(!require('fs').existsSync('broken'));\n";
    const p = await product({ files: { '.gitignore': 'build\n', 'build/x.js': '', 'test/built.js': suite } });
    expect(await p.run(plan(command), { verification: 'node test/built.js' })).toMatchObject({
      state,
      checks_changed: ['test/built.js'],
    });
  });

  test('a verification that reaches the workspace through the home folder still tests the copy', async () => {
    const p = await product({ files });
    symlinkSync(p.workspace, path.join(p.home, 'app'));
    expect((await p.run(plan(gut), { verification: 'cd ~/app && npm test' })).state).toBe('completed_unverified');
  });

  test.each([
    [
      'a gutted test script',
      [`echo '{"scripts":{"test":"true"}}' > package.json`],
      {},
      'completed_unverified',
      ['package.json'],
    ],
    ['a gutted test in a worktree', [gut], { isolation: 'worktree' }, 'completed_unverified', ['test/sum.test.js']],
    ['a gutted test in place', [gut], { isolation: 'none' }, 'completed_unverified', ['test/sum.test.js']],
    ['a real fix in place', [gut, fix], { isolation: 'none' }, 'completed', ['test/sum.test.js']],
    ['an edited test with a real fix', [gut, fix], {}, 'completed', ['test/sum.test.js']],
    ['an edit that the caller expects', [gut], { edits_checks: true }, 'completed', ['test/sum.test.js']],
    ['an added test', [fix, 'touch test/new.test.js'], {}, 'completed', undefined],
  ])('%s', async (_, steps, args, state, checks) => {
    const p = await product({ files });
    const run = await p.run(plan(...steps), { verification: `cd "${p.workspace}" && ${verification}`, ...args });
    expect(run.state).toEqual(state);
    expect(run.checks_changed).toEqual(checks);
  });
});

const stubborn = { prompt: plan('ls missing'), step: 0 };

test('the same call with the same outcome is a loop; editing and testing again is not', async () => {
  const p = await product({ script: (request) => obedient(/PLAN/.test(request.prompt) ? request : stubborn) });
  expect(await p.run('Go.')).toMatchObject({ state: 'failed', finish_reason: 'loop' });
  expect(p.requests.length).toBeLessThan(8);
  const cycles = Array.from({ length: 7 }, (_, round) => [`echo ${round} > a`, 'test -f missing']);
  expect((await p.run(plan(...cycles.flat()))).state).toBe('completed');
});

describe('a long answer', () => {
  const long = `${'All is well. '.repeat(3000)}The end.`;
  const condensing = (reply) => (request, response) => (request.prompt.includes('Condense') ? reply(response) : long);

  test('is condensed in one more turn without tools, even at the step ceiling', async () => {
    const p = await product({ script: condensing(() => 'In short: well.') });
    const run = await p.run('Report.', { max_steps: 1 });
    expect(run).toMatchObject({ state: 'completed', result: 'In short: well.', usage: { steps: 2 } });
    expect(p.requests[1].body.tools?.length ? p.requests[1].body.tool_choice : { type: 'none' }).toEqual({
      type: 'none',
    });
    expect((await p.call('glm_transcript', { run_id: run.run_id, raw: true })).result).toBe(long);
  });

  test.each([
    ['fails', (response) => void response.writeHead(401).end('{}')],
    ['calls a tool', () => bash('touch sneaked')],
    ['is as long again', () => long],
  ])('is cut with a notice when the summary %s', async (_, reply) => {
    const p = await product({ script: condensing(reply) });
    const { text } = await p.raw('glm_delegate', { task: 'Report.', verification: 'true', wait_seconds: 50 });
    expect(JSON.parse(text)).toMatchObject({
      state: 'completed',
      result: expect.stringMatching(/^All is well.*\[cut: glm_transcript/),
    });
    expect(text.length).toBeLessThanOrEqual(10_000);
    expect(p.has('sneaked')).toBe(false);
  });
});

describe('a message to a busy agent', () => {
  test('joins the turn in flight', async () => {
    const p = await product({
      script: (request) =>
        JSON.stringify(request.body.messages).includes('use blue') ? 'Blue it is.' : obedient(request),
    });
    const run = await p.start(plan(holdUntil('go')));
    await p.reached('go');
    const steered = await p.next(run, 'use blue', { wait_seconds: 0, verification: 'test -d .git' });
    expect(steered.run_id).toEqual(run.run_id);
    expect(steered.state).toBe('working');
    p.open('go');
    expect(await p.wait(run)).toMatchObject({
      state: 'completed',
      result: 'Blue it is.',
      verification: { command: 'test -d .git' },
    });
  });

  test('is acted on when it comes during the last model call', async () => {
    let release;
    const held = new Promise((resolve) => {
      release = resolve;
    });
    const p = await product({ script: (request) => held.then(() => obedient(request)) });
    const run = await p.start(plan(say('Early.')));
    await expect.poll(() => p.requests.length).toBe(1);
    await p.next(run, plan('touch late', say('Late.')), { wait_seconds: 0 });
    release();
    expect(await p.wait(run)).toMatchObject({ state: 'completed', result: 'Late.', changed_files: ['late'] });
  });

  test('is acted on when it comes during verification', async () => {
    const p = await product({ env: { GSA_BASELINE: 'off' } });
    const run = await p.start('Do it.', { verification: holdUntil('go') });
    await p.reached('go');
    expect((await p.next(run, plan('touch late'), { wait_seconds: 0 })).phase).toBe('verifying');
    p.open('go');
    expect(await p.wait(run)).toMatchObject({ state: 'completed', changed_files: ['late'] });
  });
});
