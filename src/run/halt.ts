import { messageOf } from '../common/errors.ts';
import type { Ending, FinishReason } from '../store/records.ts';

/** Why a run stops short. Without a reason, it was cancelled. */
export class Halt extends Error {
  constructor(
    readonly reason: FinishReason | undefined,
    message: string,
  ) {
    super(message);
  }

  static cancelled = () => new Halt(undefined, '');

  static interrupted = () => new Halt('interrupted', 'The process that drove this run stopped before it finished.');

  static from(error: unknown): Halt {
    if (error instanceof Halt) return error;
    const isFull = /ENOSPC|EDQUOT|No space left|Out of diskspace|quota exceeded/.test(messageOf(error));
    return new Halt(
      'crashed',
      isFull ? 'The disk is full. Free some space, as with `gsa prune`: no edit is lost.' : messageOf(error),
    );
  }

  /** Whether the run has only used up its allowance, so that its work is still worth verifying. */
  get isCeiling(): boolean {
    return this.reason === 'max_steps' || this.reason === 'timeout' || this.reason === 'token_budget';
  }

  /** How a record shows it. */
  get ending(): Ending {
    if (!this.reason) return { state: 'cancelled' };
    return { state: 'failed', finishReason: this.reason, error: this.message };
  }
}
