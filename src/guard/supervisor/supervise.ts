import { messageOf } from '../../common/errors.ts';
import { oneLine } from '../../common/text.ts';
import type { Facts, Ruling, Tier } from './question.ts';

/** A supervisor sees all of a command or none of it, and the whole must fit in a reply to the parent. */
const LONGEST_FACTS = 6000;

export interface Supervision {
  tiers: Tier[];
  timeoutMs: number;
  /** Aborts when the run stops. */
  signal: AbortSignal;
  /** Told of each tier that could not be asked. */
  onError(tier: string, message: string): void;
}

/** Gets a ruling on an escalated call. A tier that fails passes it to the next; every other doubt denies. */
export async function supervise(facts: Facts, supervision: Supervision): Promise<Ruling & { by: string }> {
  if (JSON.stringify(facts).length > LONGEST_FACTS) {
    return {
      allow: false,
      by: 'guard',
      reason: 'The call is too long to review. Make the doubtful part a call of its own.',
    };
  }
  for (const { name, ask, timeoutMs = supervision.timeoutMs } of supervision.tiers) {
    const limit = new AbortController();
    const abort = () => limit.abort();
    const timer = setTimeout(abort, timeoutMs);
    supervision.signal.addEventListener('abort', abort);
    try {
      supervision.signal.throwIfAborted();
      const ruling = await ask(facts, limit.signal);
      limit.signal.throwIfAborted();
      return { ...ruling, by: name };
    } catch (error) {
      if (limit.signal.aborted || supervision.signal.aborted) {
        return { allow: false, by: name, reason: 'The wait for a verdict timed out.' };
      }
      supervision.onError(name, oneLine(messageOf(error), 300));
    } finally {
      clearTimeout(timer);
      supervision.signal.removeEventListener('abort', abort);
    }
  }
  return { allow: false, by: 'guard', reason: 'Nobody is there to approve it.' };
}
