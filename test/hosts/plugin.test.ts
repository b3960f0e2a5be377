import { cpSync, readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { TOOLS } from '../../src/mcp/tools/index.ts';
import { bash, startScriptedModel } from '../../src/scripted/model.ts';
import { CLAUDE, KEY, plan, ROOT, SANDBOX_SETTING, say, world } from '../support/product.ts';
import { git } from '../support/scratch.ts';

const PREFIX = 'mcp__plugin_glm-subagent_glm__';
const call = (tool, input = {}) => ({ name: PREFIX + tool, input });
const textIn = (...parts) => readFileSync(path.join(ROOT, ...parts), 'utf8');

/** The real claude as the parent, with the plugin installed from the files that the package ships. */
async function parentWithPlugin(w) {
  const plugin = path.join(w.root, 'plugin');
  for (const name of JSON.parse(textIn('package.json')).files)
    cpSync(path.join(ROOT, name), path.join(plugin, name), { recursive: true });
  cpSync(path.join(ROOT, 'package.json'), path.join(plugin, 'package.json'));

  let turn;
  const model = await startScriptedModel(({ prompt, results }) => {
    Object.assign(turn, { prompt, results });
    return turn.steps[results.length]?.(results.at(-1)) ?? 'Done.';
  });
  onTestFinished(model.close);
  const env = {
    PATH: `${path.dirname(CLAUDE)}${path.delimiter}${process.env.PATH}`,
    HOME: w.home,
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_AUTH_TOKEN: 'parents-dummy-token',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    ...SANDBOX_SETTING,
  };
  const claude = (...args) => execa(CLAUDE, args, { cwd: w.workspace, env, extendEnv: false, stdin: 'ignore' });
  await claude('plugin', 'marketplace', 'add', plugin);
  const config = [`glm_api_key=${KEY}`, `base_url=${w.modelUrl}`].flatMap((pair) => ['--config', pair]);
  await claude('plugin', 'install', 'glm-subagent@glm-subagent-mcp', ...config);

  /** Types a command. Each step makes the parent's next call from the last result. */
  return async (command, steps, ...options) => {
    turn = { steps };
    await claude('-p', command, '--permission-mode', 'default', ...options);
    return turn;
  };
}

test("the plugin's commands reach the model with their arguments, and can do what they ask", async () => {
  const w = await world({ files: { 'a.txt': 'old\n' } });
  git(w.workspace, 'switch', '-qc', 'feature');
  const type = await parentWithPlugin(w);

  const words = `fix "a.txt" for $5, é & 'so on'`;
  const task = { task: plan('echo new > a.txt'), verification: 'grep new a.txt', wait_seconds: 600 };
  const delegated = await type(
    `/glm-subagent:delegate ${words}`,
    [() => call('glm_delegate', task)],
    '--allowedTools',
    `${PREFIX}glm_delegate`,
  );
  expect(delegated.prompt).toContain(`The task, if one was given: ${words}\n`);
  const { run_id, state } = JSON.parse(delegated.results[0]);
  expect(state).toBe('completed');

  // These two need no permission beyond their own.
  const review = { task: plan(say('a.txt:1 is fine.')), profile: 'reviewer', wait_seconds: 600 };
  const reviewed = await type('/glm-subagent:review main the wording', [
    () => bash('git merge-base main HEAD'),
    (commit) => call('glm_delegate', { ...review, base: commit.trim() }),
  ]);
  expect(reviewed.prompt).toMatch(/review this branch.*if any: main the wording$/ms);
  expect(JSON.parse(reviewed.results[1])).toMatchObject({ state: 'completed', result: 'a.txt:1 is fine.' });
  expect(w.requests.at(-1).prompt).toContain('-old\n+new');

  const status = await type(`/glm-subagent:status ${run_id}`, [
    () => call('glm_list'),
    () => call('glm_await', { run_id, wait_seconds: 0 }),
  ]);
  expect(status.prompt).toContain(`if any: ${run_id}`);
  expect(status.results.map((text) => JSON.parse(text))).toMatchObject([{ agents: [{}, { run_id }] }, { run_id }]);
});

test('the commands and the skill name only tools that exist', () => {
  const texts = readdirSync(path.join(ROOT, 'commands')).map((name) => textIn('commands', name));
  const named = [...texts, textIn('skills/delegate/SKILL.md')].join().match(/glm_[a-z][a-z_]*/g);
  expect(TOOLS.map(({ name }) => name)).toEqual(expect.arrayContaining([...new Set(named)]));
});
