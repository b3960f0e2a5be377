import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import which from 'which';
import { startScriptedModel } from '../../src/scripted/model.ts';
import { connect, constructedEnv, hasSandbox, MAIN, obedient, processesWith, withoutOverlays } from './client.ts';
import { commitAll, scratch, writeFiles } from './scratch.ts';

export * from './client.ts';

const bwrap = which.sync('bwrap', { nothrow: true });
const hasOverlays = hasSandbox && bwrap && (await execa(bwrap, ['--help'])).stdout.includes('--overlay');

/** The ways to make a copy that this machine has. `world` takes one as `way`. */
export const WAYS = [hasOverlays && 'overlays', hasSandbox && bwrap && 'no overlays', 'no mounts'].filter(Boolean);

function settingsFor(way, root) {
  if (way === 'no mounts') return { GSA_SANDBOX: 'off' };
  return way === 'no overlays' ? withoutOverlays(root) : {};
}

export const hasProc = process.platform === 'linux';

/** A scratch home and workspace with a scripted model, and no server yet. */
export async function world({ files = {}, homeFiles = {}, env = {}, script = obedient, git = true, way } = {}) {
  const root = scratch();
  const [home, workspace, gates] = ['home', 'my projéct', 'gates'].map((name) => path.join(root, name));
  for (const folder of [home, workspace, gates]) mkdirSync(folder);
  writeFiles(workspace, files);
  writeFiles(home, homeFiles);
  if (git) commitAll(workspace);

  const requests = [];
  const model = await startScriptedModel((request, response) => {
    requests.push(request);
    return script(request, response);
  });
  onTestFinished(model.close);
  const base = { ...constructedEnv(home, model.url), GATES: gates, GSA_WRITABLE: gates, ...settingsFor(way, root) };
  const environment = (more = {}) =>
    Object.fromEntries(Object.entries({ ...base, ...env, ...more }).filter(([, value]) => value !== undefined));
  const sessionRoot = path.join(home, '.gsa-sessions');

  return {
    root,
    home,
    workspace,
    sessionRoot,
    requests,
    modelUrl: model.url,
    environment,
    has: (name) => existsSync(path.resolve(workspace, name)),
    text: (name) => readFileSync(path.resolve(workspace, name), 'utf8'),
    write: (more) => writeFiles(workspace, more),
    /** Waits until a command has come to `holdUntil(gate)`. */
    reached: (gate) => expect.poll(() => existsSync(path.join(gates, `${gate}.reached`))).toBe(true),
    /** Lets that command go on. */
    open: (gate) => writeFiles(gates, { [gate]: '' }),
    /** What the model was last told about its tool calls. */
    results: () => requests.at(-1).results,
    /** Everything that has reached the provider. */
    sent: () => JSON.stringify(requests.map(({ body }) => body)),
    /** The text of every file in the session root, or in one folder of it. */
    stored: (folder = '') =>
      readdirSync(path.join(sessionRoot, folder), { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map((entry) => readFileSync(path.join(entry.parentPath, entry.name), 'utf8'))
        .join('\n'),
    processes: () => processesWith(root),
    gsa: (args, options = {}) =>
      execa(process.execPath, [MAIN, ...args], {
        cwd: workspace,
        env: environment(),
        extendEnv: false,
        reject: false,
        input: '',
        ...options,
      }),

    async serve({ env: more, ...options } = {}) {
      const server = await connect({ env: environment(more), cwd: workspace, ...options });
      onTestFinished(server.close);
      const { call } = server;
      return {
        ...server,
        start: (task, args = {}) => call('glm_delegate', { task, verification: 'true', ...args }),
        run: (task, args = {}) => call('glm_delegate', { task, verification: 'true', wait_seconds: 50, ...args }),
        wait: ({ run_id }, args = {}) => call('glm_await', { run_id, ...args }),
        next: ({ agent_id }, message, args = {}) =>
          call('glm_continue', { agent_id, message, wait_seconds: 50, ...args }),
        events: async ({ run_id }) => (await call('glm_transcript', { run_id, limit: 200 })).events,
        change: async (action, { agent_id }) =>
          (await call('glm_changes', { action, agent_ids: [agent_id] })).changes[0],
      };
    },
  };
}

/** A `world` with a connected server. */
export async function product({ client = {}, ...options } = {}) {
  const setting = await world(options);
  return { ...setting, ...(await setting.serve(client)) };
}

/** A shell command that waits until the test opens this gate. Gates lie outside the workspace, so a copy sees them. */
export const holdUntil = (gate) =>
  `touch "$GATES/${gate}.reached"; while [ ! -e "$GATES/${gate}" ]; do sleep 0.05; done`;
