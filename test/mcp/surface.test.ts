import { execa } from 'execa';
import { expect, test } from 'vitest';
import { longestCall } from '../../src/mcp/host.ts';
import { loadSettings } from '../../src/settings/settings.ts';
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
  { name: 'cursor', seconds: 55 },
  { name: 'cursor', env: { GSA_MAX_WAIT: '280' }, seconds: 280 },
  { name: 'claude-code', seconds: 80_000 },
  { name: 'claude-code', env: { MCP_TOOL_TIMEOUT: '30000' }, seconds: 24 },
  { name: 'codex-mcp-client', version: '0.177.4', seconds: 295 },
  { name: 'codex-mcp-client', version: '1.2.0', seconds: 295 },
  { name: 'codex-mcp-client', version: '0.98.0', seconds: 55 },
])('a plain call from $name $version with $env lasts at most $seconds s', ({ env = {}, seconds, ...client }) => {
  expect(longestCall(client, loadSettings(env, '/'))).toBe(seconds);
});
