// A host on MCP 2026-07-28, written out by hand, so that tests see each message and can misbehave.
import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import { MAIN } from '../support/client.ts';

export const TASKS = { extensions: { 'io.modelcontextprotocol/tasks': {} } };

/** The parsed reply in a tool's result. */
export const replyIn = ({ content }) => JSON.parse(content[0].text);

export function modernHost(w, { capabilities = {}, name = 'test', env = {} } = {}) {
  const options = { cwd: w.workspace, env: w.environment(env), extendEnv: false, reject: false, buffer: false };
  const server = execa(process.execPath, [MAIN], { ...options, stderr: 'inherit' });
  const close = async () => {
    server.stdin.end();
    await server;
  };
  onTestFinished(close);

  const received = [];
  const pending = new Map();
  createInterface({ input: server.stdout }).on('line', (line) => {
    received.push(JSON.parse(line));
    pending.get(received.at(-1).id)?.(received.at(-1));
  });
  const envelope = {
    'io.modelcontextprotocol/protocolVersion': '2026-07-28',
    'io.modelcontextprotocol/clientInfo': { name, version: '1.0.0' },
    'io.modelcontextprotocol/clientCapabilities': capabilities,
  };
  async function request(method, params = {}) {
    const id = pending.size;
    const message = { jsonrpc: '2.0', id, method, params: { ...params, _meta: { ...envelope, ...params._meta } } };
    server.stdin.write(`${JSON.stringify(message)}\n`);
    const { result, error } = await new Promise((resolve) => pending.set(id, resolve));
    if (error) throw Object.assign(new Error(error.message), error);
    return result;
  }

  const send = (tool, args = {}, more = {}) => request('tools/call', { name: tool, arguments: args, ...more });
  const answersTo = (questions, answer) =>
    Object.fromEntries(Object.entries(questions).map(([key, question]) => [key, answer(question)]));
  /** Sends the call again with each `answer`, and gives its first other result. */
  async function call(tool, args, answer) {
    let result = await send(tool, args);
    while (result.resultType === 'input_required') {
      const inputResponses = answersTo(result.inputRequests, answer);
      result = await send(tool, args, { inputResponses, requestState: result.requestState });
    }
    return result;
  }
  const get = ({ taskId }) => request('tasks/get', { taskId });
  /** Polls a task until it is not `working`. */
  async function next(task) {
    await expect.poll(async () => (await get(task)).status).not.toBe('working');
    return get(task);
  }
  /** Follows a task to its reply. */
  async function outcome(task, answer) {
    for (;;) {
      const { taskId, status, result, inputRequests } = await next(task);
      if (status !== 'input_required') return replyIn(result);
      await request('tasks/update', { taskId, inputResponses: answersTo(inputRequests, answer) });
    }
  }
  return { request, send, call, get, next, outcome, close, received };
}
