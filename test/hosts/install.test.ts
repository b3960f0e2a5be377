import { cpSync, existsSync, readdirSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { plan, ROOT, world } from '../support/product.ts';
import { commitAll, git, scratch, writeFiles } from '../support/scratch.ts';
import { codeLines, page, section } from './docs.ts';

const readme = codeLines(page('README.md'), 'sh').filter((line) => /^(npm|claude) | doctor/.test(line));
const install = section('docs/hosts.md', 'Install');
const fromTable = (goal) => new RegExp(`^\\|.*${goal}.*\\|.*\`(npm .*)\` \\|$`, 'm').exec(install)[1];

/** A clone with the project's files as they are now. Installing builds, and other tests are using the build here. */
function checkout() {
  const copy = scratch();
  for (const name of git(ROOT, 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0')) {
    if (name && existsSync(path.join(ROOT, name))) cpSync(path.join(ROOT, name), path.join(copy, name));
  }
  return commitAll(copy);
}

/** A user with this npm, a scratch home and an empty global prefix, who reaches the registry as this machine does. */
async function userWith(npm) {
  const w = await world({ env: { GSA_CLAUDE_BIN: undefined } });
  writeFiles(w.home, {
    '.claude.json': JSON.stringify({ projects: { [w.workspace]: { hasTrustDialogAccepted: true } } }),
  });
  const [prefix, tools] = [scratch(), scratch()];
  if (npm) await execa('npm', ['install', '--prefix', tools, `npm@${npm}`]);
  const own = process.env.PATH.split(path.delimiter).filter((folder) => !folder.includes('node_modules'));
  const PATH = [`${prefix}/bin`, `${tools}/node_modules/.bin`, ...own].join(path.delimiter);
  const env = w.environment({ PATH, npm_config_prefix: prefix, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' });

  const registry = { npm_config_prefer_offline: 'true' };
  for (const key of ['userconfig', 'globalconfig', 'cache', 'registry'])
    registry[`npm_config_${key}`] = (await execa('npm', ['config', 'get', key])).stdout;
  for (const [name, value] of Object.entries(process.env))
    if (/^((https?|no)_proxy|NODE_EXTRA_CA_CERTS)$/i.test(name)) registry[name] = value;

  const shell = (line, cwd) =>
    execa('sh', ['-c', line], {
      cwd,
      env: line.startsWith('npm ') ? { ...env, ...registry } : env,
      extendEnv: false,
      stdin: 'ignore',
    });
  return { ...w, prefix, env, shell };
}

async function followTheDocs(npm) {
  const user = await userWith(npm);
  const { shell, env, prefix, workspace } = user;
  const clone = checkout();
  const major = Number.parseInt((await shell('npm --version', clone)).stdout, 10);
  expect(major).toBe(npm ?? major);

  if (major >= 12) {
    // What a user has who installed Claude Code in the usual way.
    await shell('npm install -g @anthropic-ai/claude-code', workspace);
    const { stdout } = await user.gsa(['doctor', '--json'], { env });
    expect(JSON.parse(stdout).checks).toContainEqual({
      name: 'claude',
      status: 'fail',
      detail: expect.stringMatching(/install script was skipped, as npm 12 does.*--allow-scripts=@anthropic-ai/),
    });
  }

  // That one line would run this test again. `doctor` ends the others, and fails unless all is set up.
  for (const line of readme.filter((each) => !each.includes('npm test'))) await shell(line, clone);
  expect((await shell('claude mcp list', workspace)).stdout).toMatch(/^glm: node .*Connected/m);
  await shell('claude mcp remove glm', workspace);

  for (const line of [fromTable('on your `PATH`'), ...codeLines(install, 'sh')]) await shell(line, clone);
  for (const line of codeLines(section('docs/hosts.md', 'Claude Code'), 'sh')) await shell(line, workspace);
  expect((await shell('claude mcp list', workspace)).stdout).toMatch(/^glm: glm-subagent-mcp .*Connected/m);
  expect((await shell('claude plugin list', workspace)).stdout).toContain('glm-subagent@glm-subagent-mcp');

  const project = scratch({ 'package.json': '{}' });
  await shell(fromTable('A dependency').replace('/path/to/clone', clone), project);

  for (const [bin, modules] of [
    [`${prefix}/bin`, `${prefix}/lib/node_modules`],
    [`${project}/node_modules/.bin`, `${project}/node_modules`],
  ]) {
    const server = await user.serve({ command: [`${bin}/glm-subagent-mcp`], env });
    const run = await server.run(plan('sudo ls', 'echo 1 >> a'), { verification: 'true' });
    expect(run).toMatchObject({ state: 'completed', changed_files: ['a'], denied: 1 });

    const options = { cwd: workspace, env, extendEnv: false };
    expect((await execa(`${bin}/gsa`, ['list'], options)).stdout).toContain(run.run_id);
    const input = JSON.stringify({ tool_name: 'Bash', tool_input: { command: 'ls' }, cwd: workspace });
    const installed = `${modules}/glm-subagent-mcp`;
    expect((await execa(`${installed}/hooks/pre-tool-use`, { ...options, input })).stdout).toContain('"allow"');
    for (const folder of ['commands', 'skills'])
      expect(readdirSync(`${installed}/${folder}`)).toEqual(readdirSync(`${ROOT}/${folder}`));
  }
}

const LONG = { timeout: 900_000 };

test("the docs' install lines work with this machine's npm", LONG, () => followTheDocs());

test.skipIf(process.env.GSA_TEST_DOWNLOADS !== '1').each([10, 12])(
  "the docs' install lines work with npm %i (needs GSA_TEST_DOWNLOADS=1)",
  LONG,
  followTheDocs,
);
