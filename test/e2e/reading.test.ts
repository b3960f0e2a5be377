import { mkdirSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { ListRootsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { describe, expect, test } from 'vitest';
import { plan, product } from '../support/product.ts';

describe("the host's roots", () => {
  async function hosted({ env = {}, name = 'claude-code' } = {}) {
    const p = await product({ env, client: { name, capabilities: { roots: {} } } });
    const other = path.join(p.root, 'other tree');
    mkdirSync(path.join(other, 'sub'), { recursive: true });
    const answer = (roots) => p.client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: roots() }));
    const moveTo = (...folders) => answer(() => folders.map((folder) => ({ uri: pathToFileURL(folder).href })));
    return { ...p, other, answer, moveTo };
  }

  test('are asked for at each call, and the report says where the work went', async () => {
    const p = await hosted({ env: { CLAUDE_PROJECT_DIR: '.' } });
    p.moveTo(p.workspace);
    expect((await p.run(plan('touch one'))).workspace).toBeUndefined();
    p.moveTo(p.other, p.workspace);
    expect((await p.run(plan('touch two'))).workspace).toBe(p.other);
    await p.run(plan('touch three'), { workspace: 'sub/' });
    await p.run(plan('touch four'), { workspace: p.workspace });
    expect(['one', `${p.other}/two`, `${p.other}/sub/three`, 'four', 'two'].filter((file) => !p.has(file))).toEqual([
      'two',
    ]);
    expect((await p.call('glm_list')).setup.workspace).toBe(p.other);
  });

  test('give way to GSA_WORKSPACE', async () => {
    const p = await hosted({ env: { GSA_WORKSPACE: '.' } });
    p.moveTo(p.other);
    expect((await p.call('glm_list')).setup.workspace).toBe(p.workspace);
  });

  test('may be several, plain paths, unusable or an error', async () => {
    const p = await hosted({ name: 'editor' });
    const where = async () => (await p.call('glm_list')).setup.workspace;
    p.moveTo(p.other, p.workspace);
    expect(await where()).toBe(p.workspace);
    p.answer(() => ['vscode-remote://box/a', p.home, `${p.root}/gone`, p.other].map((uri) => ({ uri })));
    expect(await where()).toBe(p.other);
    p.answer(() => JSON.parse('broken'));
    expect(await where()).toBe(p.other);
  });
});

test('a list tells when a run was and what became of its work', async () => {
  const p = await product();
  const latest = async () => (await p.call('glm_list')).agents[0];
  await p.run('Only answer.');
  expect(await latest()).toEqual(expect.not.objectContaining({ changes: expect.anything() }));
  const run = await p.run(plan('touch a'), { isolation: 'worktree' });
  expect(await latest()).toMatchObject({ when: expect.stringMatching(/just now|min ago/), changes: 'waiting' });
  for (const [action, changes] of Object.entries({ apply: 'landed', undo: 'undone' })) {
    await p.change(action, run);
    expect((await latest()).changes).toBe(changes);
  }
  await p.next(run, plan('touch b'));
  await p.change('discard', run);
  expect((await latest()).changes).toBe('discarded');
  expect((await p.gsa(['list'])).stdout).toMatch(/completed +(just now|\d+ min ago) +discarded/);
});

test('several runs say once what they share, and sum up their files', async () => {
  const p = await product();
  const tasks = ['a', 'b', 'c'].map((name) => ({
    task: plan(`mkdir ${name}; touch ${name}/{1..40}`),
    verification: 'true',
  }));
  const { runs, next } = await p.call('glm_delegate_parallel', { tasks, wait_seconds: 50 });
  expect(next).toContain('glm_changes');
  expect(runs.map((run) => [run.next, ...run.changed_files])).toEqual(
    ['a', 'b', 'c'].map((name) => [undefined, `${name}/ (40 files)`]),
  );
});
