import type { Facts, Ruling, Tier } from '../../guard/supervisor/question.ts';
import { supervise } from '../../guard/supervisor/supervise.ts';
import { type Host, tiersFor } from '../../guard/supervisor/tiers.ts';
import type { Settings } from '../../settings/settings.ts';
import type { Run } from '../run.ts';
import type { Machine } from '../site/machine.ts';
import { runReviewer } from './reviewer.ts';

/** Long enough for a weekend, yet a forgotten run does end. */
const DETACHED_PATIENCE_MS = 7 * 86_400_000;

export interface SupervisorParts {
  machine: Machine;
  /** Asked on each escalation, as a host's offers are known only once it has connected. */
  host(agent: Run['agent']): Host;
  /** Whether this process drives runs for a person who has walked away. */
  isDetached: boolean;
}

/** How long a parked call waits. A limit that the user has set holds for detached runs too. */
export function patienceMs({ readings, supervisorTimeoutMs }: Settings, isDetached: boolean): number {
  const isDefault = readings.some(({ name, source }) => name === 'GSA_SUPERVISOR_TIMEOUT' && source === 'default');
  return isDetached && isDefault ? DETACHED_PATIENCE_MS : supervisorTimeoutMs;
}

const activityOf = ({ record }: Run) => (record.state === 'working' ? record.activity : undefined);

/** Gets a ruling from whoever supervises, and puts the question in the transcript under `id`. */
export function askSupervisor(
  { machine, host, isDetached }: SupervisorParts,
  run: Run,
  id: string,
  facts: Facts,
  withdrawn?: AbortSignal,
): Promise<Ruling & { by: string }> {
  const note = (by: string, reason: string) => run.log({ type: 'verdict', id, decision: 'escalate', by, reason });
  const timeoutMs = patienceMs(machine.settings, isDetached);
  const parent = async (parked: Facts, signal: AbortSignal) => {
    const ruling = await run.questions.ask(parked, signal, timeoutMs);
    const { host: asked } = parked;
    // The command that wanted the host has given up long before a person is back.
    if (isDetached && asked && ruling.allow && (run.questions.isHolding || run.record.blocked?.includes(asked)))
      run.steer(`Connections to ${asked} are allowed now. Try again whatever failed for lack of them.`);
    return ruling;
  };
  const tiers = tiersFor(machine.settings, {
    host: host(run.agent),
    runCommand: (reviewer, input, signal) => runReviewer(machine, reviewer, input, signal),
    parent,
  });
  /** The record shows a parked call as its permission. A wait for anyone else shows as the run's activity. */
  const shown = ({ name, ask }: Tier): Tier => ({
    name,
    async ask(asked, signal) {
      const before = activityOf(run);
      const activity = `Asking the ${name} supervisor about ${before ?? asked.tool}`;
      run.emit({ type: 'activity', activity });
      try {
        return await run.questions.holdFor(ask(asked, signal));
      } finally {
        if (activityOf(run) === activity) run.emit({ type: 'activity', activity: before ?? '' });
      }
    },
  });
  note('guard', facts.concern);
  return supervise(run.clean(facts), {
    tiers: tiers.map((tier) => (tier.name === 'parent' ? { ...tier, timeoutMs } : facts.host ? tier : shown(tier))),
    timeoutMs: machine.settings.supervisorTimeoutMs,
    signal: withdrawn ? AbortSignal.any([run.signal, withdrawn]) : run.signal,
    onError: (tier, message) => note(tier, `Could not be asked: ${message}`),
  });
}
