import { expect, test } from 'vitest';
import { plan, product } from '../support/product.ts';
import { git } from '../support/scratch.ts';

const review = (p, task, args) => p.call('glm_delegate', { task, profile: 'reviewer', wait_seconds: 50, ...args });

test('base gives a bounded diff up to the untracked files, without secrets or denied files', async () => {
  const settings = JSON.stringify({ permissions: { deny: ['Read(./private/**)'] } });
  const p = await product({ files: { 'a.txt': 'old\n', 'b.txt': 'old\n', '.claude/settings.json': settings } });
  p.write({ 'a.txt': 'COMMITTED\n' });
  git(p.workspace, 'commit', '-qam', 'work');
  p.write({
    'b.txt': 'UNCOMMITTED\n',
    'nëw file.txt': 'UNTRACKED hunter2hunter2hunter2\n',
    '.env': 'API_TOKEN=hunter2hunter2hunter2\n',
    'private/plan.txt': 'DENIED_TEXT\n',
    'z.txt': 'a long file\n'.repeat(20_000),
  });

  expect((await review(p, 'Review it.', { base: 'HEAD~1' })).state).toBe('completed');
  const { prompt } = p.requests[0];
  expect(prompt).toMatch(/\+COMMITTED.*\+UNCOMMITTED.*\+UNTRACKED \[redacted\].*cut here.*git diff \w{40}/s);
  expect(prompt).not.toMatch(/hunter2|DENIED_TEXT/);
  expect(prompt.length).toBeLessThan(75_000);

  for (const base of ['nowhere', '--output=made', 'HEAD~1..HEAD', 'HEAD:a.txt'])
    await expect(review(p, 'Review it.', { base })).rejects.toThrow(/is not a revision/);
  await expect(p.call('glm_delegate', { task: 'Write.' })).rejects.toThrow(/verification is required/);
});

test('changes_of shows unapplied work in the diff and in the copy', async () => {
  const p = await product();
  const { agent_id } = await p.run(plan('echo NEW_$((6 * 7)) > new.txt'), { isolation: 'worktree' });
  const seen = await review(p, plan('cat new.txt'), { changes_of: agent_id, isolation: 'none' });
  expect(seen.state).toBe('completed');
  expect(seen).not.toHaveProperty('next');
  expect(p.requests.at(-1).prompt).toContain('+NEW_42');
  expect(p.results()).toEqual(['NEW_42']);
  expect(p.has('new.txt')).toBe(false);
  await expect(review(p, 'Review it.', { changes_of: seen.agent_id })).rejects.toThrow(/has no changes/);
});

test('paths picks files for each action, and offset pages through a diff', async () => {
  const p = await product();
  const task = plan('mkdir src; seq 9000 > src/long; echo a > a; echo b > b; echo c > c');
  const { agent_id } = await p.run(task, { isolation: 'worktree' });
  const change = async (action, more) =>
    (await p.call('glm_changes', { action, agent_ids: [agent_id], ...more })).changes[0];

  const pages = [await change('diff', { paths: ['./src/'] })];
  while (pages.at(-1).next_offset)
    pages.push(await change('diff', { paths: ['src'], offset: pages.at(-1).next_offset }));
  expect(pages.length).toBeGreaterThan(2);
  const added = pages.flatMap(({ patch }) => patch.match(/^\+\w+$/gm));
  expect(added).toEqual(Array.from({ length: 9000 }, (_, n) => `+${n + 1}`));
  await expect(change('apply', { paths: ['typo'] })).rejects.toThrow(/nothing to apply in typo/);

  expect((await change('apply', { paths: [`${p.workspace}/a`, 'b'] })).files).toEqual(['a', 'b']);
  await change('discard', { paths: ['src'] });
  expect((await change('apply')).files).toEqual(['c']);
  expect((await change('undo', { paths: ['b'] })).files).toEqual(['b']);
  expect(['a', 'b', 'c', 'src'].filter(p.has)).toEqual(['a', 'c']);
  expect((await change('undo')).files).toEqual(['a', 'c']);
  expect((await change('apply')).files).toEqual(['a', 'b', 'c']);
});
