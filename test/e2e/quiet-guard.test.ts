import { existsSync } from 'node:fs';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { hasSandbox, plan, product, world } from '../support/product.ts';

const FILES = { 'mine.txt': 'committed', 'theirs.txt': 'committed' };
const lineFor = (command) => JSON.stringify({ tool_name: 'Bash', tool_input: { command } });

async function decisions(w, commands, env = {}) {
  const { stdout } = await w.gsa(['guard'], { input: commands.map(lineFor).join('\n'), env: w.environment(env) });
  return Object.fromEntries(stdout.split('\n').map((line, at) => [commands[at], JSON.parse(line).decision]));
}

test.skipIf(!hasSandbox)("an agent takes back its own work unasked, and not the user's", async () => {
  const p = await product({ files: FILES, env: { GSA_SUPERVISOR: 'deny' } });
  p.write({ 'new.txt': 'untracked' });
  const run = await p.run(
    plan('echo x > mine.txt; frobnicate', 'git reset --hard', 'git clean -f', 'git add -A', 'git reset -q --hard'),
  );
  expect(run).toMatchObject({ state: 'completed', denied: 2 });
  expect(p.text('mine.txt')).toBe('committed');
  expect(p.text('new.txt')).toBe('untracked');
});

test('a remembered call stays allowed in a follow-up on another server, for that agent alone', async () => {
  const w = await world({ files: FILES });
  const first = await w.serve();
  const parked = await first.run(plan('frobnicate a', 'frobnicate b'), { isolation: 'none' });
  const answer = { request_id: parked.permission.request_id, allow: true, remember: true, wait_seconds: 50 };
  expect((await first.call('glm_respond', answer)).state).toBe('completed');
  await first.close();

  const second = await w.serve({ env: { GSA_SUPERVISOR: 'deny' } });
  expect(await second.next(parked, plan('frobnicate c', 'other'))).toMatchObject({ state: 'completed', denied: 1 });
  expect(await second.run(plan('frobnicate a'), { isolation: 'none' })).toMatchObject({ denied: 1 });
});

test.skipIf(!hasSandbox)("gsa guard follows the settings and git's state, and runs nothing", async () => {
  const w = await world({ files: { ...FILES, '.gitattributes': '*.txt filter=spy' } });
  await execa('git', ['config', 'filter.spy.clean', 'touch filtered; cat'], { cwd: w.workspace });
  await execa('git', ['config', 'filter.spy.required', 'true'], { cwd: w.workspace });
  w.write({ 'theirs.txt': 'different', 'mine.txt': 'committed' });
  const quiet = {
    'touch made': 'allow',
    frobnicate: 'allow',
    'npm run db:drop': 'allow',
    'git checkout mine.txt': 'allow',
    'git checkout theirs.txt': 'escalate',
    'git push': 'deny',
  };
  expect(await decisions(w, Object.keys(quiet))).toEqual(quiet);
  expect(['made', 'filtered'].filter((name) => existsSync(`${w.workspace}/${name}`))).toEqual([]);

  for (const env of [{ GSA_NETWORK: 'open' }, { GSA_SANDBOX: 'off' }, { GSA_ISOLATION: 'none' }]) {
    const loud = { frobnicate: 'escalate', 'other a': 'allow' };
    expect(await decisions(w, Object.keys(loud), { ...env, GSA_ALLOW: 'other' })).toEqual(loud);
  }
  const opened = { frobnicate: 'allow', 'npm run db:drop': 'escalate' };
  expect(await decisions(w, Object.keys(opened), { GSA_NETWORK: 'localhost:5432' })).toEqual(opened);
});

test('gsa guard answers each line, bad ones too', async () => {
  const w = await world({ git: false });
  const input = ['{', '', '[]', '{"tool_name":"Bash"}', lineFor('ls')].join('\r\n');
  const { stdout, exitCode } = await w.gsa(['guard'], { input });
  expect(exitCode).toBe(0);
  expect(stdout.split('\n').map((line) => JSON.parse(line).decision)).toEqual([...Array(4).fill('deny'), 'allow']);
});
