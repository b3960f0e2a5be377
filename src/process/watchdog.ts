import { spawn } from 'node:child_process';
import { scrubEnvironment } from '../secrets/environment.ts';

/** The pipe closes when its only writer dies, however that happens. A line on it is the dismissal. */
const WAIT = 'trap "" HUP INT TERM; read -r line || exec "$@"';

/**
 * Runs `command` as soon as this process dies. The command gets `env` without its secrets and without `GSA_*`, so
 * what it needs belongs in its arguments. Windows needs no watchdog: there, Node's children end with it.
 */
export function startWatchdog(command: string[], env: Record<string, string | undefined>): { dismiss(): void } {
  if (process.platform === 'win32') return { dismiss() {} };
  const watchdog = spawn('/bin/sh', ['-c', WAIT, 'gsa-watchdog', ...command], {
    env: scrubEnvironment(env, []),
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  // Losing the watchdog must not take down the server that it watches.
  watchdog.on('error', () => {}).unref();
  watchdog.stdin.on('error', () => {});
  return { dismiss: () => void watchdog.stdin.end('\n') };
}
