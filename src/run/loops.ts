import type { ToolCall } from '../child/protocol.ts';
import { shortHash } from '../common/hash.ts';

export const LOOP_REPEATS = 5;

const DURATION = /[\d.]+ ?m?s\b|duration_ms:? [\d.]+|\d\d:\d\d:\d\d/g;

/**
 * Notices a model that gets nowhere: the same call with the same outcome, again and again, alone or in a cycle.
 * Anything new, such as an edit between two test runs, starts the count afresh.
 */
export class LoopDetector {
  readonly #seen = new Set<string>();
  readonly #repeats = new Map<string, number>();

  /** Takes a finished call, and tells whether it completes a loop. */
  see({ tool, input: { description: _, ...input } }: Omit<ToolCall, 'id'>, outcome: string): boolean {
    const step = shortHash(JSON.stringify([tool, input, outcome.replace(DURATION, '')]), 32);
    if (!this.#seen.has(step)) this.#repeats.clear();
    this.#seen.add(step);
    const repeats = (this.#repeats.get(step) ?? 0) + 1;
    this.#repeats.set(step, repeats);
    return repeats >= LOOP_REPEATS;
  }
}
