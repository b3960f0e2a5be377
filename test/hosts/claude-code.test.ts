import { cpSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { startScriptedModel } from '../../src/scripted/model.ts';
import { writeFiles } from '../support/folders.ts';
import { CLAUDE, KEY, MAIN, plan, ROOT, SANDBOX_SETTING, world } from '../support/product.ts';

/** Runs the real claude as the parent, in the scratch home. */
async function parentIn(w, script = () => 'Hello.') {
  const model = await startScriptedModel(script);
  onTestFinished(model.close);
  const env = {
    PATH: `${path.dirname(CLAUDE)}${path.delimiter}${process.env.PATH}`,
    HOME: w.home,
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_AUTH_TOKEN: 'parents-dummy-token',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    ...SANDBOX_SETTING,
  };
  return (...args) =>
    execa(CLAUDE, args, { cwd: w.workspace, env, extendEnv: false, stdin: 'ignore', timeout: 50_000 });
}

/** A parent that delegates, awaits and continues, and then repeats the last two replies. */
const delegating =
  (prefix) =>
  ({ results }) => {
    const [started] = results.map((text) => JSON.parse(text));
    const call = (tool, input) => ({ name: `${prefix}${tool}`, input });
    if (!started) return call('glm_delegate', { task: plan('echo 1 > a'), verification: 'test -f a' });
    if (results.length === 1) return call('glm_await', { run_id: started.run_id });
    if (results.length === 2)
      return call('glm_continue', { agent_id: started.agent_id, message: plan('echo 2 >> a'), wait_seconds: 40 });
    return `[${results.slice(1)}]`;
  };
const BOTH_COMPLETED = Array(2).fill({ state: 'completed', changed_files: ['a'] });

test('claude, as the parent, delegates, awaits and continues', async () => {
  const w = await world();
  const claude = await parentIn(w, delegating('mcp__glm__'));
  const glm = { command: process.execPath, args: [MAIN], env: { GLM_API_KEY: KEY, GSA_BASE_URL: w.modelUrl } };
  const { stdout } = await claude(
    '-p',
    'Go.',
    '--mcp-config',
    JSON.stringify({ mcpServers: { glm } }),
    '--allowedTools',
    'mcp__glm',
  );
  expect(JSON.parse(stdout)).toMatchObject(BOTH_COMPLETED);
  expect(w.text('a')).toBe('1\n2\n');
  expect(w.requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
});

test('the plugin validates, installs from a local path and does the main job', async () => {
  const w = await world();
  const manifest = JSON.parse(readFileSync(path.join(ROOT, 'package.json'), 'utf8'));
  const plugin = path.join(w.root, 'plugin');
  for (const name of ['package.json', ...manifest.files])
    cpSync(path.join(ROOT, name), path.join(plugin, name), { recursive: true });
  expect(JSON.parse(readFileSync(path.join(plugin, '.claude-plugin/plugin.json'), 'utf8')).version).toBe(
    manifest.version,
  );

  const claude = await parentIn(w, delegating('mcp__plugin_glm-subagent_glm__'));
  for (const file of ['plugin.json', 'marketplace.json']) {
    expect((await claude('plugin', 'validate', path.join(plugin, '.claude-plugin', file))).stdout).toMatch(
      /Validation passed$/m,
    );
  }
  writeFiles(w.home, {
    '.claude.json': JSON.stringify({ projects: { [w.workspace]: { hasTrustDialogAccepted: true } } }),
  });
  await claude('plugin', 'marketplace', 'add', plugin);
  await claude(
    'plugin',
    'install',
    'glm-subagent@glm-subagent-mcp',
    '--config',
    `glm_api_key=${KEY}`,
    '--config',
    `base_url=${w.modelUrl}`,
  );
  expect((await claude('mcp', 'list')).stdout).toMatch(/plugin:glm-subagent:glm.*Connected/);
  expect(readFileSync(path.join(w.home, '.claude/settings.json'), 'utf8')).not.toContain(KEY);

  const { stdout } = await claude('-p', 'Go.', '--allowedTools', 'mcp__plugin_glm-subagent_glm');
  expect(JSON.parse(stdout)).toMatchObject(BOTH_COMPLETED);
});
