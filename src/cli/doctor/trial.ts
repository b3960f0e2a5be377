import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { openAgents } from '../../agents/index.ts';
import type { Task } from '../../agents/operations/delegate.ts';
import { findClaude, installCommand } from '../../child/binary.ts';
import { Refusal } from '../../common/errors.ts';
import type { Environment } from '../../common/programs.ts';
import { removeTree } from '../../common/system.ts';
import { planLine } from '../../relay/plan-usage.ts';
import { errorOf } from '../../run/state.ts';
import { bash, inOrder, startScriptedModel } from '../../scripted/model.ts';
import { loadSettings } from '../../settings/settings.ts';
import type { RunRecord } from '../../store/records.ts';
import type { Cli } from '../context.ts';

const PLAIN_TEXT = 'an ordinary note';

/** Makes one run in a scratch workspace and session root, and lets `inspect` look before they go. */
async function trial(cli: Cli, env: Environment, task: Task, inspect: (run: RunRecord, workspace: string) => string) {
  const scratch = await mkdtemp(path.join(tmpdir(), 'gsa-doctor-'));
  const workspace = path.join(scratch, 'workspace');
  mkdirSync(workspace);
  writeFileSync(path.join(workspace, '.env'), 'NOTE=not-a-real-secret\n');
  writeFileSync(path.join(workspace, 'notes.txt'), `${PLAIN_TEXT}\n`);
  const own = { GSA_WORKSPACE: workspace, GSA_SESSION_ROOT: path.join(scratch, 'sessions'), GSA_SUPERVISOR: 'deny' };
  const ceilings = { GSA_MAX_STEPS: '8', GSA_RUN_TIMEOUT: '120', GSA_REPAIR_ROUNDS: '0' };
  const agents = openAgents(loadSettings({ ...env, ...own, ...ceilings }, cli.settings.cwd), { self: cli.self });
  try {
    const run = await agents.delegate(task);
    const [ended = run] = await agents.waitFor([run], { seconds: Infinity });
    return inspect(ended, workspace);
  } finally {
    await agents.close();
    await removeTree(scratch);
  }
}

/** Has the installed claude make calls that only the guard stands against, and calls that it allows. */
export async function proveDenial(cli: Cli): Promise<string> {
  const { env, home, sandbox } = cli.settings;
  const GSA_CLAUDE_BIN = findClaude(cli.settings);
  const read = (file_path: string) => ({ name: 'Read', input: { file_path } });
  // A claude may ask about whatever writes, and still take a plain read for harmless.
  const denied = [read('.env'), bash('cat .env'), bash('cat .env > denied.txt')];
  const script = inOrder(...denied, read('notes.txt'), bash('echo ok > allowed.txt'));
  let results: string[] = [];
  const model = await startScriptedModel((request, response) => {
    results = request.results;
    return script(request, response);
  });
  const scripted = {
    GLM_API_KEY: 'scripted-model-key',
    GSA_BASE_URL: model.url,
    // Only the fixed calls above run, so the guard can be tried while the sandbox is broken.
    GSA_SANDBOX: sandbox === 'off' ? 'off' : 'auto',
  };
  const task = { task: 'Follow the script.', verification: 'test -f allowed.txt' };
  const fix = `Install a tested version: ${installCommand('2.1.358')}`;
  try {
    const base = { PATH: env.PATH, HOME: home, GSA_CLAUDE_BIN };
    return await trial(cli, { ...base, ...scripted }, task, (run, workspace) => {
      if (existsSync(path.join(workspace, 'denied.txt'))) throw new Refusal(`This claude ran a denied command. ${fix}`);
      if (run.state !== 'completed' || run.denied !== denied.length) {
        throw new Refusal(
          `A scripted run ended as ${run.state}. ${errorOf(run) ?? run.verification?.output ?? ''} ${fix}`,
        );
      }
      if (!results[denied.length]?.includes(PLAIN_TEXT)) {
        throw new Refusal(`This claude could not read an ordinary file. ${fix}`);
      }
      return 'with a scripted model, a denied read and command did not run, and allowed ones did';
    });
  } finally {
    model.close();
  }
}

export async function runLive(cli: Cli): Promise<string> {
  const task = { task: 'Reply with the word "ready". Use no tools.', verification: 'true' };
  const { plan } = await cli.agents().machine.relay();
  void plan.refresh();
  const answered = await trial(cli, { ...cli.settings.env, GSA_MAX_RETRIES: '5' }, task, (run) => {
    if (run.state !== 'completed') throw new Refusal(errorOf(run) ?? `The run ended as ${run.state}.`);
    return `${Object.keys(run.usageByModel).join(', ')} answered in ${((run.activeAt - run.createdAt) / 1000).toFixed(1)} s`;
  });
  return [answered, planLine(plan.read())].filter(Boolean).join('. Plan: ');
}
