import type { ToolCall } from '../child/protocol.ts';
import { shortHash } from '../common/hash.ts';

export const LOOP_REPEATS = 5;
/** A quiet build gives the same outcome for as long as it takes. */
export const WAITING_REPEATS = 40;
/** The warning comes with the next result, which leaves the model one reply to change course. */
const WARNING_MARGIN = 2;

const DURATION = /[\d.]+ ?m?s\b|duration_ms:? [\d.]+|\d\d:\d\d:\d\d/g;
const WAITS = /(?:^|[;&|({\n]|\b(?:do|then))\s*(?:sleep\s+(?!0+(?![.\d]))\S|wait\b|timeout\s.*\btail\s)/;

type Call = Omit<ToolCall, 'id'>;

const keyOf = ({ tool, input: { description: _, ...input } }: Call) => shortHash(JSON.stringify([tool, input]), 32);

/**
 * Notices a model that gets nowhere: the same call with the same outcome, again and again, alone or in a cycle.
 * Anything new, such as an edit between two test runs, starts the count afresh.
 */
export class LoopDetector {
  readonly #seen = new Set<string>();
  readonly #repeats = new Map<string, number>();
  /** The calls that are close to the limit. */
  readonly #suspects = new Set<string>();
  #isWaiting = false;
  #isWarned = false;

  /** How many repeats make a loop. There are more while the model sleeps between its looks. */
  get limit(): number {
    return this.#isWaiting ? WAITING_REPEATS : LOOP_REPEATS;
  }

  /** Takes a finished call, and tells whether it completes a loop. */
  see(call: Call, outcome: string): boolean {
    const step = shortHash(keyOf(call) + outcome.replace(DURATION, ''), 32);
    if (!this.#seen.has(step)) {
      this.#repeats.clear();
      this.#suspects.clear();
      this.#isWaiting = this.#isWarned = false;
    }
    this.#seen.add(step);
    this.#isWaiting ||= WAITS.test(String(call.input.command ?? ''));
    const repeats = (this.#repeats.get(step) ?? 0) + 1;
    this.#repeats.set(step, repeats);
    if (repeats >= this.limit - WARNING_MARGIN) this.#suspects.add(keyOf(call));
    return repeats >= this.limit;
  }

  /** What to tell a model that is about to make this call, once for each loop. */
  warningFor(call: Call): string | undefined {
    if (this.#isWarned || !this.#suspects.has(keyOf(call))) return undefined;
    this.#isWarned = true;
    return (
      'You keep repeating this call with the same outcome, and once more will end the run as a loop. ' +
      'Try another approach, or report what blocks you. To wait for something, use one command that sleeps until it is done.'
    );
  }
}
