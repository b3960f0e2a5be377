// Drives the built server as a host would. The tests, the demo, the stress script and the benchmark all use it.
import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import which from 'which';
import { openSandbox } from '../../src/sandbox/sandbox.ts';
import { bash } from '../../src/scripted/model.ts';
import { writeFiles } from './folders.ts';

export const ROOT = path.resolve(import.meta.dirname, '../..');
export const MAIN = path.join(ROOT, 'dist/main.js');
export const CLAUDE = path.join(ROOT, 'node_modules/.bin/claude');
export const KEY = 'dummy-4f9a1c77e2b04d5b.Xq7LmN3pR8sT';

/** Why this machine has no sandbox, if it has none. */
export const sandboxProblem = (await openSandbox('auto', { PATH: process.env.PATH })).problem;
export const hasSandbox = !sandboxProblem;
/** The default where the sandbox works. Elsewhere, scripted runs go ahead without it. */
export const SANDBOX_SETTING = hasSandbox ? {} : { GSA_SANDBOX: 'auto' };

/** All that the server is given: nothing of the caller's own environment but PATH. */
export const constructedEnv = (home, modelUrl) => ({
  PATH: process.env.PATH,
  HOME: home,
  GLM_API_KEY: KEY,
  GSA_BASE_URL: modelUrl,
  GSA_CLAUDE_BIN: CLAUDE,
  // `connect` gives a call 900 s.
  GSA_MAX_WAIT: '890',
  ...SANDBOX_SETTING,
});

/** Variables under which bubblewrap acts as one older than 0.11. The stand-in is written below `root`. */
export function withoutOverlays(root) {
  const refusal = `case " $* " in *" --overlay-src "*) echo 'Unknown option' >&2; exit 1 ;; esac`;
  writeFiles(root, { 'old-bwrap/bwrap': `#!/bin/sh\n${refusal}\nexec ${which.sync('bwrap')} "$@"\n` });
  chmodSync(path.join(root, 'old-bwrap/bwrap'), 0o755);
  return { PATH: `${root}/old-bwrap:${process.env.PATH}` };
}

export async function connect({
  env,
  cwd,
  command = [process.execPath, MAIN],
  name = 'test',
  capabilities = {},
  stderr = 'inherit',
}) {
  const client = new Client({ name, version: '1.0.0' }, { capabilities });
  const transport = new StdioClientTransport({ command: command[0], args: command.slice(1), env, cwd, stderr });
  await client.connect(transport);

  const raw = async (tool, args = {}, options = {}) => {
    const reply = await client.callTool({ name: tool, arguments: args }, undefined, { timeout: 900_000, ...options });
    return { isError: reply.isError === true, text: reply.content[0].text };
  };
  /** Gives the parsed reply, and throws a refusal's message. */
  const call = async (tool, args = {}, options = {}) => {
    const { isError, text } = await raw(tool, args, options);
    if (isError) throw new Error(JSON.parse(text).error);
    return JSON.parse(text);
  };
  return { client, pid: transport.pid, raw, call, close: () => client.close() };
}

export const read = (file_path) => ({ name: 'Read', input: { file_path } });
export const edit = (file_path, old_string, new_string) => ({
  name: 'Edit',
  input: { file_path, old_string, new_string },
});
export const say = (text) => ({ say: text });

/** A task that tells `obedient` what to do. A string is a shell command. */
export const plan = (...steps) => `PLAN ${JSON.stringify(steps)}`;

/** A script that takes the steps of the last plan in its prompt, and then says `Done.` */
export function obedient({ prompt, step }) {
  const next = JSON.parse([...prompt.matchAll(/^PLAN (.*)$/gm)].at(-1)?.[1] ?? '[]')[step];
  return typeof next === 'string' ? bash(next) : (next?.say ?? next ?? 'Done.');
}

/** The running processes whose command line or environment holds `mark`. Linux only. */
export function processesWith(mark) {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      const [command, environment] = ['cmdline', 'environ'].map((part) => readFileSync(`/proc/${pid}/${part}`, 'utf8'));
      const matches = /^\d+$/.test(pid) && command && (command + environment).includes(mark);
      return matches ? [{ pid: Number(pid), command: command.replaceAll('\0', ' ').trim(), environment }] : [];
    } catch {
      return [];
    }
  });
}
