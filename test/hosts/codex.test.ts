import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { shellQuote } from '../../src/common/text.ts';
import { CLAUDE, KEY, MAIN, plan, SANDBOX_SETTING, world } from '../support/product.ts';
import { programs } from '../support/scratch.ts';
import { codeLines, section } from './docs.ts';

/** OpenAI's Responses API on loopback. `script` gets a request's body and returns the reply's one item. */
async function startResponsesModel(script) {
  const server = createServer(async (request, response) => {
    if (request.url !== '/v1/responses') return void response.writeHead(404).end();
    const body = await json(request);
    const events = [
      { type: 'response.output_item.done', item: script(body) },
      { type: 'response.completed', response: { id: 'resp_1' } },
    ];
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(''));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A parent that delegates, awaits until the run has ended, and then repeats the report. */
const delegating =
  (task) =>
  ({ input }) => {
    const call = (name, args) => ({
      type: 'function_call',
      call_id: `call_${input.length}`,
      namespace: 'mcp__glm',
      name,
      arguments: JSON.stringify(args),
    });
    const { output } = input.findLast(({ type }) => type === 'function_call_output') ?? {};
    if (!output) return call('glm_delegate', task);
    const text = typeof output === 'string' ? output : output.at(-1).text;
    if (text.includes('"working"')) return call('glm_await', { run_id: JSON.parse(text).run_id });
    return { type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] };
  };

test('Codex, set up as the docs say, delegates a task and gets the report', async () => {
  const w = await world();
  const task = { task: plan('echo "$JAVA_HOME,$UNNAMED" > a'), verification: 'test -f a' };
  const url = await startResponsesModel(delegating(task));
  const installed = programs({ 'glm-subagent-mcp': `exec ${[process.execPath, MAIN].map(shellQuote).join(' ')}` });
  const env = {
    PATH: [installed, path.dirname(CLAUDE), process.env.PATH].join(path.delimiter),
    HOME: w.home,
    CODEX_HOME: path.join(w.home, '.codex'),
    // Whatever else Codex would fetch ends at the scripted model.
    HTTPS_PROXY: url,
    NO_PROXY: '127.0.0.1',
    JAVA_HOME: '/named/in/env_vars',
    UNNAMED: 'withheld',
  };
  const options = { cwd: w.workspace, env, extendEnv: false, stdin: 'ignore' };
  const config = path.join(env.CODEX_HOME, 'config.toml');
  mkdirSync(env.CODEX_HOME);
  writeFileSync(
    config,
    `model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics = { enabled = false }
features = { apps = false, plugins = false, daemon_auto_start = false }
model_providers.scripted = { name = "scripted", base_url = "${url}/v1" }
`,
  );

  const docs = section('docs/hosts.md', 'Codex');
  for (const line of codeLines(docs, 'sh')) await execa('sh', ['-c', line], options);
  const settings = Object.entries({ GSA_BASE_URL: w.modelUrl, ...SANDBOX_SETTING });
  const additions = {
    '[mcp_servers.glm]': codeLines(docs, 'toml'),
    '[mcp_servers.glm.env]': settings.map(([name, value]) => `${name} = "${value}"`),
  };
  const lines = readFileSync(config, 'utf8').split('\n');
  writeFileSync(config, lines.flatMap((line) => [line, ...(additions[line] ?? [])]).join('\n'));

  const { stdout } = await execa('codex', ['exec', '--strict-config', 'Go.'], { ...options, timeout: 50_000 });
  expect(JSON.parse(stdout)).toMatchObject({ state: 'completed', changed_files: ['a'] });
  expect(w.text('a')).toBe('/named/in/env_vars,\n');
  expect(w.requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
});
