import fs from 'node:fs';
import { expect, test } from 'vitest';
import { formatOneWorld } from '../support/format-1.ts';
import { plan } from '../support/product.ts';
import { git } from '../support/scratch.ts';

async function upgraded() {
  const p = await formatOneWorld();
  // The user has worked on since.
  p.write({ 'mine.txt': 'mine\n' });

  const server = await p.serve();
  const { agents } = await server.call('glm_list');
  return { ...p, ...server, agents: Object.fromEntries(agents.map((agent) => [agent.name, agent])) };
}

test('a session root of format 1 opens whole', async () => {
  const p = await upgraded();
  const { agents } = p;
  expect(Object.fromEntries(Object.values(agents).map(({ name, state }) => [name, state]))).toEqual({
    waiting: 'completed',
    'in-place': 'completed',
    applied: 'completed',
    undone: 'completed',
    resumed: 'completed',
    'cut-off': 'failed',
    'cut-off-copy': 'failed',
  });
  expect(await p.wait(agents.waiting)).toMatchObject({ result: 'Done.', next: expect.stringContaining('apply') });
  expect(JSON.stringify(await p.events(agents.waiting))).toContain('chmod +x tool.sh');
  expect((await p.gsa(['handoff', 'read'])).stdout).toBe('Apply the waiting agent next.');
  expect(JSON.parse((await p.gsa(['usage', '--days', '36500', '--json'])).stdout).total).toMatchObject({ steps: 12 });
  await p.gsa(['prune', '--days', '36500']);

  const applied = await p.change('apply', agents.waiting);
  expect(applied).toMatchObject({ state: 'applied', files: ['docs/é.txt', 'gone.txt', 'tool.sh', 'waiting.txt'] });
  expect(fs.statSync(`${p.workspace}/tool.sh`).mode & 0o777).toBe(0o755);
  expect(p.text(`${/saved in (.*)/.exec(applied.note)[1]}/made.log`)).toBe('made\n');

  expect(await p.change('apply', agents.undone)).toMatchObject({ state: 'applied', files: ['undone.txt'] });
  expect(p.text('undone.txt')).toBe('new\n');
  expect(await p.change('apply', agents.applied)).toMatchObject({ state: 'in_workspace' });
  expect(await p.change('apply', agents['cut-off-copy'])).toMatchObject({ files: ['cut-off-copy.txt'] });
  expect(await p.wait(agents['cut-off'])).toMatchObject({
    finish_reason: 'interrupted',
    changed_files: ['cut-off.txt'],
  });

  for (const name of ['waiting', 'in-place', 'applied', 'undone', 'cut-off', 'cut-off-copy']) {
    expect(await p.change('undo', agents[name]), name).toMatchObject({ state: 'undone' });
  }
  expect(git(p.workspace, 'status', '--short', '--ignored')).toBe(' M mine.txt\n!! node_modules/\n!! user.log\n');
});

test("a follow-up resumes its agent's conversation, on top of its unapplied work", async () => {
  const p = await upgraded();
  const run = await p.next(p.agents.resumed, plan('cat resumed.txt mine.txt | tee both.txt'));
  expect(run).toMatchObject({ state: 'completed', changed_files: ['both.txt'] });
  // Only the saved conversation has a call's result.
  expect(p.sent()).toMatch(/"tool_result","content":"parsnip"/);
  expect(await p.change('apply', run)).toMatchObject({ state: 'applied', files: ['both.txt', 'resumed.txt'] });
  expect(p.text('both.txt')).toBe('new\nmine\n');
});
