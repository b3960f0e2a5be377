// The real, interactive claude as the parent, in a terminal of a private tmux server.
import path from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import which from 'which';
import { startScriptedModel } from '../../src/scripted/model.ts';
import { writeFiles } from '../support/folders.ts';
import { CLAUDE, holdUntil, MAIN, plan, processesWith, world } from '../support/product.ts';

const hasTmux = Boolean(which.sync('tmux', { nothrow: true }));
const PROMPT_BOX = /─\n❯[^\n]*\n─/;
const GREY = 'git checkout -- a.txt';
const tool = (name, input) => ({ name: `mcp__glm__${name}`, input });

/** A parent that makes the call that `orders` has for a prompt, allows what is asked, and says what it has learnt. */
const parent =
  (orders) =>
  ({ body, prompt }) => {
    if (!body.tools?.length) return 'A title.';
    const news = JSON.stringify(
      body.messages.slice(body.messages.findLastIndex(({ role }) => role === 'assistant') + 1),
    );
    const [, result] = news.match(/<result>(.*)<\/result>/) ?? [];
    if (result) {
      const { permission, state, changed_files } = JSON.parse(JSON.parse(`"${result}"`));
      if (permission) return tool('glm_respond', { request_id: permission.request_id, allow: true });
      return `Woken: ${state}, with ${changed_files.join(' and ')}.`;
    }
    if (news.includes('tool_result')) return news.includes('server-side task') ? 'I am free.' : 'Called.';
    return orders[prompt.trim().split('\n').at(-1)] ?? 'Still here.';
  };

async function terminal(w, orders, serverEnv = {}) {
  const model = await startScriptedModel(parent(orders));
  onTestFinished(model.close);
  const glm = { command: process.execPath, args: [MAIN], env: w.environment(serverEnv) };
  const projects = { [w.workspace]: { hasTrustDialogAccepted: true } };
  writeFiles(w.home, {
    '.claude.json': JSON.stringify({ hasCompletedOnboarding: true, projects, mcpServers: { glm } }),
  });
  const env = {
    PATH: process.env.PATH,
    HOME: w.home,
    LANG: 'C.UTF-8',
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_AUTH_TOKEN: 'parents-dummy-token',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  };
  const tmux = (...args) =>
    execa('tmux', ['-S', path.join(w.root, 'tmux'), ...args], { cwd: w.workspace, env, extendEnv: false });
  const claude = [CLAUDE, '--permission-mode', 'default', '--allowedTools', 'mcp__glm,EnterWorktree'];
  await tmux('new-session', '-d', '-x', '160', '-y', '100', ...claude);
  onTestFinished(async () => {
    await tmux('kill-server');
    await expect.poll(() => processesWith(w.root)).toEqual([]);
  });

  const screen = async () => (await tmux('capture-pane', '-p')).stdout;
  const shows = (pattern) => expect.poll(screen, { interval: 100, timeout: 40_000 }).toMatch(pattern);
  const press = (key) => tmux('send-keys', key);
  async function type(line) {
    await tmux('send-keys', '-l', line);
    await shows(new RegExp(`❯\\s${line}\\s*$`, 'm'));
    await press('Enter');
  }
  await shows(PROMPT_BOX);
  await type('/mcp');
  await shows(/glm.*(connected|9 tools)/);
  await press('Escape');
  await shows(PROMPT_BOX);
  return { shows, press, type };
}

async function withDirtyFile() {
  const w = await world({ files: { 'a.txt': 'committed' } });
  w.write({ 'a.txt': 'dirty' });
  return w;
}

test.runIf(hasTmux)(
  'claude is free at once, and is woken by a permission request and by the result',
  async () => {
    const w = await withDirtyFile();
    const task = plan(holdUntil('ask'), GREY, `${holdUntil('finish')}; touch b`);
    const t = await terminal(w, {
      Delegate: tool('glm_delegate', { task, verification: 'test -f b', wait_seconds: 50 }),
    });

    await t.type('Delegate');
    await t.shows(/I am free\..*1 MCP task/s);
    await t.type('Hello');
    await t.shows(/Still here\./);
    await w.reached('ask');
    await t.type('/tasks');
    await t.shows(/working · running, step 1, \d+ tokens/);
    await t.press('Enter');
    await t.shows(PROMPT_BOX);

    w.open('ask');
    await t.shows(/glm_delegate\) completed.*I am free\..*1 MCP task/s);
    w.open('finish');
    await t.shows(/glm_respond\) completed.*Woken: completed, with a\.txt and b\./s);
    expect(w.text('a.txt')).toBe('committed');
  },
  120_000,
);

test.runIf(hasTmux)(
  'a task follows claude into a worktree, asks the person there, and can be stopped',
  async () => {
    const w = await withDirtyFile();
    const delegate = (...steps) =>
      tool('glm_delegate', { task: plan(...steps), verification: 'true', wait_seconds: 50 });
    const orders = {
      Move: { name: 'EnterWorktree', input: { name: 'side' } },
      Delegate: delegate(GREY, 'touch b'),
      Again: delegate(holdUntil('never')),
    };
    const t = await terminal(w, orders, { GSA_SUPERVISOR: 'elicitation' });
    await t.type('Move');
    await t.shows(/Called\./);
    w.write({ '.claude/worktrees/side/a.txt': 'dirty too' });

    await t.type('Delegate');
    await t.shows(/requests your input.*git checkout -- a\.txt.*Allow this call/s);
    await t.press('Space');
    await t.shows(/Allow this call\*: +Yes/);
    await t.press('Down');
    await t.shows(/❯ Accept/);
    await t.press('Enter');
    await t.shows(/Woken: completed, with a\.txt and b\./);
    expect(w.text('.claude/worktrees/side/a.txt')).toBe('committed');
    expect(w.text('a.txt')).toBe('dirty');

    await t.type('Again');
    await w.reached('never');
    await t.type('/tasks');
    await t.shows(/x to stop/);
    await t.press('x');
    await expect.poll(() => w.stored('agents')).toContain('"state":"cancelled"');
  },
  120_000,
);
