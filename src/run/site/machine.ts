import path from 'node:path';
import { lazy } from '../../common/lazy.ts';
import { pathFolders, requireProgram } from '../../common/programs.ts';
import { Processes } from '../../process/processes.ts';
import { startRelay } from '../../relay/relay.ts';
import { sandboxOpener } from '../../sandbox/sandbox.ts';
import { scrubEnvironment } from '../../secrets/environment.ts';
import type { Settings } from '../../settings/settings.ts';
import type { Layout } from '../../store/layout.ts';
import { isRunning } from '../../store/owner.ts';
import { Network } from './network.ts';

export type Machine = ReturnType<typeof openMachine>;

/**
 * What starting a child takes on this computer. The parts that cost something start on first use.
 * `self` is the command that runs this program, whose `reap` cleans up after an `owner` that died.
 */
export function openMachine(settings: Settings, layout: Layout, owner: string, self: string[]) {
  const owners = { self: owner, isRunning: (other: string) => isRunning(other, owner) };
  const relay = lazy(() => startRelay(settings, layout.providers, owners));
  const watchdog = [...self, 'reap', layout.root, owner];
  const processes = new Processes({
    owner,
    folder: layout.processes,
    watchdog,
    env: scrubEnvironment(settings.env, []),
  });
  const bash = lazy(() =>
    requireProgram('bash', pathFolders(settings.env.PATH), 'Commands and verification run in it.'),
  );
  const forwarder = path.join(path.dirname(self.at(-1) ?? ''), 'forwarder.cjs');
  return {
    settings,
    layout,
    processes,
    relay,
    network: new Network({ settings, layout, relay, bash, forwarder }),
    /** What children and verification inherit. */
    environment: scrubEnvironment(settings.env, settings.passEnv),
    sandbox: sandboxOpener(settings.sandbox, settings.env),
    bash,
    async close(): Promise<void> {
      await (await relay.peek())?.close();
      await processes.close();
    },
  };
}
