import { execa } from 'execa';
import { expect, test } from 'vitest';
import { usualWait } from '../../src/mcp/host.ts';
import { product } from '../support/product.ts';

test('the tools and instructions fit in 8,000 characters, and only those that read say so', async () => {
  const { client } = await product();
  const { tools } = await client.listTools();
  expect(JSON.stringify(tools).length + client.getInstructions().length).toBeLessThanOrEqual(8000);
  expect(tools).toHaveLength(9);
  expect(tools.filter(({ annotations }) => annotations.readOnlyHint).map(({ name }) => name)).toEqual([
    'glm_await',
    'glm_list',
    'glm_transcript',
  ]);
  expect(tools[0].inputSchema).toMatchObject({
    required: ['task'],
    properties: { profile: { enum: expect.arrayContaining(['reviewer']) } },
  });
});

test('the prompts carry the goal, and a handoff command that works', async () => {
  const p = await product();
  const text = async (name, args) => (await p.client.getPrompt({ name, arguments: args })).messages[0].content.text;
  expect((await p.client.listPrompts()).prompts.map(({ name }) => name)).toEqual(['orchestrate', 'handoff']);
  expect(await text('orchestrate', { goal: 'Port it.' })).toMatch(/glm_delegate_parallel.*Goal: Port it\.$/s);

  const command = (await text('handoff')).match(/^.* handoff write$/m)[0];
  await execa('sh', ['-c', command], { cwd: p.workspace, input: 'A note.', env: { HOME: p.home }, extendEnv: false });
  expect((await p.call('glm_list')).setup.handoff).toBe('A note.');
});

test.each([
  ['cursor', {}, 50],
  ['claude-code', {}, 600],
  ['claude-code', { MCP_TOOL_TIMEOUT: '30000' }, 24],
])('the default wait for %s with %j is %i s', (name, env, seconds) => {
  expect(usualWait({ getClientVersion: () => ({ name }) }, { env })).toBe(seconds);
});
