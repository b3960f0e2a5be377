import type { Facts, Ruling } from '../guard/supervisor/question.ts';
import { supervise } from '../guard/supervisor/supervise.ts';
import { type Host, tiersFor } from '../guard/supervisor/tiers.ts';
import type { Machine } from './machine.ts';
import { runReviewer } from './reviewer.ts';
import type { Run } from './run.ts';

export interface SupervisorParts {
  machine: Machine;
  /** Asked on each escalation, as a host's offers are known only once it has connected. */
  host(agent: Run['agent']): Host;
}

/** Gets a ruling from whoever supervises, and puts the question in the transcript under `id`. */
export function askSupervisor(
  { machine, host }: SupervisorParts,
  run: Run,
  id: string,
  facts: Facts,
  withdrawn?: AbortSignal,
): Promise<Ruling & { by: string }> {
  const note = (by: string, reason: string) => run.log({ type: 'verdict', id, decision: 'escalate', by, reason });
  note('guard', facts.concern);
  return supervise(run.clean(facts), {
    tiers: tiersFor(machine.settings, {
      host: host(run.agent),
      runCommand: (reviewer, input, signal) => runReviewer(machine, reviewer, input, signal),
      parent: (parked, signal) => run.park(parked, signal),
    }),
    timeoutMs: machine.settings.supervisorTimeoutMs,
    signal: withdrawn ? AbortSignal.any([run.signal, withdrawn]) : run.signal,
    onError: (tier, message) => note(tier, `Could not be asked: ${message}`),
  });
}
