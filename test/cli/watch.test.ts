import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, utimesSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { openAgents } from '../../src/agents/index.ts';
import { loadSettings } from '../../src/settings/settings.ts';
import { holdUntil, obedient, plan } from '../support/product.ts';
import { writeFiles } from '../support/scratch.ts';
import { dirtyWorld, noTmux, RESTORE, terminal } from './support.ts';

const AS_IT_WAS = 'alternate 0, cursor 1, wrap 1';
const modesOf = (t) => t.ask('alternate #{alternate_on}, cursor #{cursor_flag}, wrap #{wrap_flag}');

/** Stores `count` more agents like this one. */
function multiply(w, id, count) {
  const agents = path.join(w.sessionRoot, 'agents');
  for (const name of ['agent.json', 'runs/1.json']) {
    const record = readFileSync(path.join(agents, id, name), 'utf8');
    for (let n = 0; n < count; n++) writeFiles(agents, { [`copy${n}/${name}`]: record.replaceAll(id, `copy${n}`) });
  }
}

test.skipIf(noTmux)(
  'watch shows the agents and queues of every process, and answers what it shows',
  async () => {
    const thinking = new Promise(() => {});
    const w = await dirtyWorld({ script: (request) => (/THINK/.test(request.prompt) ? thinking : obedient(request)) });
    const server = await w.serve({ env: { GSA_MAX_AGENTS: '3' } });
    const t = terminal(w, { env: { CI: 'true', GLM_API_KEY: undefined } });
    t.type('gsa watch');
    await t.shows(/No agents yet/);

    const { agent_id } = await server.run(plan('touch b'), { name: '完了 🎉' });
    await t.shows(/completed +2 +240 .*完了 🎉 +1 file changed, check passed/);
    multiply(w, agent_id, 2000);
    const long = [RESTORE, ...Array.from({ length: 30 }, (_, n) => `echo line ${n}`)].join('\n');
    const asker = await w.detach(plan(long, 'git reset --hard', 'git reset --hard HEAD'));
    await server.start(plan(holdUntil('go')), { name: '\x1b]2;owned\x07' });
    await w.reached('go');
    await t.shows(/> \S+ +asking +1 +120 .*Bash: git checkout/);
    await t.shows(/running +1 +120 .*\\u001b\]2;owned\\u0007 +Bash: touch/);
    expect(t.ask('#{pane_title}')).not.toContain('owned');

    t.press('y', 'a', 'y');
    await t.shows(/Request \S+:1 asks to use Bash.*more lines.*Read to the end.*n deny/s);
    t.press('y', 'Space');
    await t.shows(/echo line 29.*can discard uncommitted work.*y allow/s);
    expect(await w.requestOf(asker)).toBe(`${asker}:1`);

    await w.gsa(['respond', `${asker}:1`, 'deny']);
    expect(await w.requestOf(asker)).toBe(`${asker}:2`);
    await t.shows(/No longer waiting/);
    t.press('y', 'Escape');
    await t.shows(/asking .*git reset --hard/);
    t.press('a');
    await t.shows(/:2 asks.*git reset --hard.*y allow/s);
    t.press('n');
    await t.shows(/Denied \S+:2/);
    await t.shows(/asking .*git reset --hard HEAD/);
    t.press('a');
    await t.shows(/:3 asks.*y allow/s);
    t.press('y');
    await t.shows(/Allowed \S+:3/);
    expect((await w.gsa(['wait', asker])).stdout).toContain('denied calls: 2');
    expect(w.text('a.txt')).toBe('committed');

    for (const task of ['THINK', 'THINK', 'Wait.']) await server.start(task);
    await t.shows(
      /Agents +3 working, 1 queued, 2002 finished\nQueue +1 run waiting for a slot; glm: 1 request in flight, 1 waiting/,
    );
    t.press('Enter');
    await t.shows(/^\S+ +running.*Calls, the latest first\n[^\n]*Bash: touch.*─\n↑↓ scroll +esc back/s);
    t.press('Left', 'End');
    await t.shows(/of 2006; gsa list --all has the rest/);
    t.tmux('resize-window', '-x', 40, '-y', 10);
    await t.shows(/^Agents .*\n(.*\n){2} +RUN +STATE +NOW\n(.*\n)+> copy.*\n── .*\n.*q quit\n/);
  },
  120_000,
);

test.skipIf(noTmux)('the terminal is given back on every way out, and while watch is suspended', async () => {
  const w = await dirtyWorld();
  const t = terminal(w);
  const pid = () => Number(execFileSync('pgrep', ['-P', t.ask('#{pane_pid}')]));
  const ways = [
    { leave: () => t.press('q'), code: 0 },
    { leave: () => t.press('C-c'), code: 130 },
    { leave: () => t.press('C-\\'), code: 131 },
    { leave: () => process.kill(pid(), 'SIGTERM'), code: 143 },
    { leave: () => process.kill(pid(), 'SIGHUP'), code: 129 },
  ];
  for (const { leave, code } of ways) {
    t.type('clear; before=$(stty -g); gsa watch; echo "exit $?"; [ "$(stty -g)" = "$before" ] && echo "modes" "kept"');
    await t.shows(/No agents yet/);
    leave();
    await t.shows(new RegExp(`^exit ${code}\nmodes kept`));
    expect(modesOf(t)).toBe(AS_IT_WAS);
  }

  t.type('gsa watch');
  await t.shows(/No agents yet/);
  t.press('C-z');
  await t.shows(/Stopped/);
  expect(modesOf(t)).toBe(AS_IT_WAS);
  t.type('fg');
  await t.shows(/No agents yet/);
  const watching = pid();
  t.tmux('respawn-pane', '-k', 'cat');
  await expect.poll(() => w.processes().map((each) => each.pid)).not.toContain(watching);
});

test('without a terminal, watch prints a line for each change until its reader leaves', async () => {
  const w = await dirtyWorld();
  const watching = w.gsa(['watch']);
  onTestFinished(() => watching.kill());
  let printed = '';
  watching.stdout.on('data', (chunk) => {
    printed += chunk;
  });
  await expect.poll(() => printed).toBe('queue: empty\nquota: not known\n');
  const id = await w.detach(plan(RESTORE), ['--verify', 'true', '--name', '\x1b[2Jtidy']);
  await expect.poll(() => printed).toContain(`gsa respond ${id}:1 allow`);
  expect(printed).toContain(`${id}  awaiting_permission  step 1  120 tokens  [\\u001b[2Jtidy]  Bash: ${RESTORE}`);
  const now = (await w.gsa(['watch', '--once', '--json'])).stdout.split('\n').map((line) => JSON.parse(line));
  expect(now).toMatchObject([
    { type: 'run', run_id: id, steps: 1, permission: { command: RESTORE } },
    { type: 'queue', queued_runs: 0 },
    { type: 'quota' },
  ]);

  process.kill(w.driverOf(id), 'SIGKILL');
  await expect.poll(() => printed).toMatch(/failed .*stopped before it finished/);
  expect(printed).not.toContain('\x1b');
  watching.stdout.destroy();
  await w.gsa(['continue', id, 'Go on.']);
  expect((await watching).exitCode).toBe(0);
});

test('a run on a spare, whose claim is older than it, is seen at once', async () => {
  const w = await dirtyWorld();
  const server = await w.serve();
  await server.run('Say hello.');
  const claims = path.join(w.sessionRoot, 'claims');
  await expect.poll(() => readdirSync(claims)).toHaveLength(1);
  const age = () => utimesSync(claims, 1, 1);
  age();
  const agents = openAgents(loadSettings(w.environment(), w.workspace), { self: [] });
  onTestFinished(agents.close);
  const overview = agents.overview();
  expect((await overview.read()).entries).toHaveLength(1);
  const { agent_id } = await server.start(plan(holdUntil('go')));
  age();
  expect((await overview.read()).entries[0].run).toMatchObject({ agentId: agent_id, state: 'working' });
});

test.skipIf(noTmux)('only the live view loads the terminal libraries', async () => {
  const w = await dirtyWorld();
  // log-update alone starts a synchronised update of the screen.
  writeFiles(w.root, {
    'hooks.mjs': `import { appendFileSync } from 'node:fs';
export async function load(url, context, next) {
  const loaded = await next(url, context);
  appendFileSync(new URL('loaded', import.meta.url), String(loaded.source).includes('[?2026h') ? 'terminal ' : 'other ');
  return loaded;
}`,
    'register.mjs': "import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);",
  });
  const env = { NODE_OPTIONS: `--import ${pathToFileURL(path.join(w.root, 'register.mjs'))}` };
  const loaded = () => new Set(w.text(path.join(w.root, 'loaded')).trim().split(' '));
  await (await w.serve({ env })).call('glm_list');
  for (const args of [['list'], ['watch', '--once']]) await w.gsa(args, { env: w.environment(env) });
  expect(loaded()).toEqual(new Set(['other']));

  const t = terminal(w, { env });
  t.type('gsa watch');
  await t.shows(/No agents yet/);
  expect(loaded()).toContain('terminal');
});
