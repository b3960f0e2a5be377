import { tail } from '../../common/text.ts';
import { withoutLinesOf } from '../../denials/files.ts';
import { staysOffline } from '../../network/launch.ts';
import { type Claims, keepTrying } from '../../store/claims.ts';
import { runVerification, type Verification, verificationShell } from '../../verify/command.ts';
import type { Run } from '../run.ts';
import type { Machine } from '../site/machine.ts';
import type { Site } from '../site/site.ts';

export interface CheckParts {
  machine: Machine;
  claims: Claims;
}

/** Whether two sandboxes can meet on one port, or in one database of the user's. */
export const sharesServices = ({ routes }: Site): boolean => !routes?.folder || routes.forwarded.length > 0;

/** Runs the run's verification command in a fresh sandbox, which `true` does not need. Rejects when `signal` aborts. */
export async function runCheck(parts: CheckParts, run: Run, site: Site, signal = run.endSignal): Promise<Verification> {
  signal.throwIfAborted();
  if (run.command === 'true') return { passed: true, exitCode: 0, output: '' };
  const { machine, claims } = parts;
  const { id, workspace } = run.agent;
  const takeTurn = () => signal.throwIfAborted() ?? claims.takeCheck(id, workspace);
  using _turn = sharesServices(site) ? await keepTrying(takeTurn, Infinity) : undefined;

  for (;;) {
    signal.throwIfAborted();
    using scratch = site.copy?.scratch();
    const shell = site.start(
      verificationShell(machine.bash()),
      site.confine({ scratch: scratch?.folder, isOffline: staysOffline(run.command) }),
    );
    const timeoutMs = machine.settings.verifyTimeoutMs;
    const result = await runVerification(shell, site.localiseCommand(run.command), { timeoutMs, signal });
    if (!result.passed && (await site.clearWay({ output: result.output }))) continue;
    return run.clean({
      ...result,
      output: tail(site.delocalise(run.clean(withoutLinesOf(site.denied.hidden, result.output))).trim(), 16_000),
    });
  }
}

/** Puts a check in the transcript. */
export function logCheck(run: Run, { passed, exitCode, output }: Verification, on?: 'originals' | 'baseline'): void {
  const kind = { originals: on === 'originals', baseline: on === 'baseline' || undefined };
  run.log({ type: 'verification', command: run.command, ...kind, passed, exitCode, output });
}
