import { execa } from 'execa';
import { logFailure } from '../common/debug.ts';
import { attempt } from '../common/files.ts';

/** The pipe closes when its only writer dies, however that happens. A line on it is the dismissal. */
const WAIT = 'trap "" HUP INT TERM; read -r line || exec "$@"';

/** Runs `command` as soon as this process dies. It does not keep this process alive. */
export function startWatchdog(command: string[], env: Record<string, string>): { dismiss(): void } {
  const watchdog = execa('/bin/sh', ['-c', WAIT, 'gsa-watchdog', ...command], {
    // execa throws if the current folder has been removed.
    cwd: attempt(() => process.cwd()) ?? '/',
    env,
    extendEnv: false,
    cleanup: false,
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  // Losing the watchdog must not take down the server that it watches.
  watchdog.catch(logFailure('watchdog'));
  watchdog.unref();
  return { dismiss: () => void watchdog.stdin.end('\n') };
}
