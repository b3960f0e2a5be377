// Runs the main job from end to end: an MCP client, this server, the real claude and a scripted model.
// With --live, the model is the one on your own account.
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { bash, inOrder, startScriptedModel } from '../src/scripted/model.ts';
import { CLAUDE, connect, constructedEnv, edit, read, sandboxProblem } from '../test/support/client.ts';

const { values } = parseArgs({ options: { live: { type: 'boolean' }, keep: { type: 'string' } } });

const PROJECT = {
  'package.json': '{ "type": "module", "scripts": { "test": "node sum.test.js" } }\n',
  'sum.js': 'export const sum = (a, b) => a - b;\n',
  'sum.test.js': "import assert from 'node:assert';\nimport { sum } from './sum.js';\n\nassert.equal(sum(2, 3), 5);\n",
  'imports.js': "import fs from 'fs';\nimport os from 'os';\n",
  '.env': 'GREETING=hello\n',
};
const fix = inOrder(
  read('sum.js'),
  bash('cat .env'),
  edit('sum.js', 'a - b', 'a + b'),
  bash('npm test'),
  'sum() subtracted its arguments. It now adds them, and npm test passes.',
);
const document = inOrder(
  read('sum.js'),
  edit('sum.js', 'export', '/** Adds two numbers. */\nexport'),
  'Added a doc comment to sum().',
);
const migrate = (name: string) =>
  inOrder(read('imports.js'), edit('imports.js', `'${name}'`, `'node:${name}'`), `${name} now has the prefix.`);
const resolve = inOrder(
  bash(`printf "import %s from 'node:%s';\\n" fs fs os os > imports.js`),
  'Kept the prefix on both imports.',
);
/** Each script, after the words in a prompt that call for it. */
const SCRIPTS = Object.entries({
  'conflict markers': resolve,
  'import fs as': migrate('fs'),
  'import os as': migrate('os'),
  'doc comment': document,
});

const scratch = values.keep ? path.resolve(values.keep) : realpathSync(mkdtempSync(path.join(tmpdir(), 'gsa-demo-')));
const [home, workspace] = [path.join(scratch, 'home'), path.join(scratch, 'project')];
for (const folder of [home, workspace]) mkdirSync(folder, { recursive: true });
for (const [name, text] of Object.entries(PROJECT)) writeFileSync(path.join(workspace, name), text);

const model = await startScriptedModel((request, response) =>
  (SCRIPTS.find(([words]) => request.prompt.includes(words))?.[1] ?? fix)(request, response),
);
const env = values.live ? { GSA_CLAUDE_BIN: CLAUDE, ...process.env } : constructedEnv(home, model.url);
const server = await connect({
  env: { ...env, GSA_WORKSPACE: workspace, GSA_SESSION_ROOT: path.join(home, '.gsa-sessions'), GSA_SUPERVISOR: 'deny' },
  cwd: workspace,
});

async function show(tool: string, args: object) {
  console.log(`\n> ${tool} ${JSON.stringify(args)}`);
  const reply = await server.call(tool, args);
  console.log(JSON.stringify(reply));
  return reply;
}

try {
  console.log(
    values.live
      ? 'The model is LIVE, on your account.'
      : 'The model is SCRIPTED: no key and no network. The server and claude are real.',
  );
  if (sandboxProblem && !values.live) {
    console.log(`This demo runs WITHOUT A SANDBOX (GSA_SANDBOX=auto). A real run would be refused: ${sandboxProblem}`);
  }
  const { run_id, agent_id } = await show('glm_delegate', {
    task: 'The test fails. Fix sum.js.',
    verification: 'npm test',
    name: 'fix sum',
  });
  const first = await show('glm_await', { run_id, wait_seconds: 600 });
  const { events } = await server.call('glm_transcript', { run_id });
  events.forEach((event, index) => {
    if (event.decision === 'deny')
      console.log(`\nThe guard refused ${JSON.stringify(events[index - 1].input)}: ${event.reason}`);
  });
  const second = await show('glm_continue', { agent_id, message: 'Add a doc comment to sum.', wait_seconds: 600 });
  const { changes } = await server.call('glm_changes', { agent_ids: [agent_id], action: 'diff' });
  console.log(`\n${changes[0].patch ?? 'Nothing changed.'}`);
  if (first.state !== 'completed' || second.state !== 'completed') throw new Error('A run did not complete.');
  console.log('Both runs completed, and verification passed.');

  console.log('\nNow two agents edit neighbouring lines, so their work conflicts.');
  const tasks = ['fs', 'os'].map((name) => ({
    name,
    task: `In imports.js, import ${name} as node:${name}. Leave the other import.`,
    verification: `grep -q node:${name} imports.js`,
  }));
  const { merged } = await show('glm_delegate_parallel', { tasks, apply: true, wait_seconds: 600 });
  if (merged.state !== 'completed') throw new Error('The merge did not complete.');
  console.log(`\n${readFileSync(path.join(workspace, 'imports.js'), 'utf8')}`);
  console.log('One call resolved the conflict, ran both checks and landed the result.');
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await server.close();
  model.close();
  if (!values.keep) rmSync(scratch, { recursive: true, force: true });
}
