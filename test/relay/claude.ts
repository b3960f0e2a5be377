import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { childModelEnv } from '../../src/relay/relay.ts';
import { scratch } from '../support/scratch.ts';

const CLAUDE = path.resolve(import.meta.dirname, '../../node_modules/.bin/claude');

/** Starts the real `claude` on a relay, allowing every call. It is stopped when the test ends. */
export function startClaude({ relay, settings, provider }, cwd = scratch()) {
  const home = scratch();
  const { model, env } = childModelEnv(settings, provider);
  const flags = '-p --bare --input-format stream-json --output-format stream-json --verbose --strict-mcp-config';
  const gate = ['--permission-prompt-tool', 'stdio', '--settings', '{"permissions":{"ask":["*"]}}'];
  const child = spawn(CLAUDE, [...flags.split(' '), ...gate, '--setting-sources', '', '--model', model], {
    cwd,
    stdio: ['pipe', 'pipe', 'ignore'],
    timeout: 50_000,
    env: {
      ...env,
      PATH: process.env.PATH,
      HOME: home,
      CLAUDE_CONFIG_DIR: path.join(home, 'claude'),
      ANTHROPIC_BASE_URL: relay.url,
      ANTHROPIC_AUTH_TOKEN: 'token',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    },
  });
  const exited = once(child, 'exit');
  const send = (line) => child.stdin.write(`${JSON.stringify(line)}\n`);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const steer = (content) => send({ type: 'user', message: { role: 'user', content } });
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
  });

  async function turn(prompt) {
    const calls = [];
    const events = [];
    steer(prompt);
    for (;;) {
      const { value, done } = await lines.next();
      if (done) throw new Error('claude ended without a result');
      const event = JSON.parse(value);
      events.push(event);
      if (event.type === 'result') return { ...event, calls, events };
      if (event.type !== 'control_request') continue;
      calls.push(event.request.input);
      const response = { behavior: 'allow', updatedInput: event.request.input };
      send({ type: 'control_response', response: { subtype: 'success', request_id: event.request_id, response } });
    }
  }
  return { turn, steer };
}

export const runClaude = (context, cwd) => startClaude(context, cwd).turn('Do the task.');
