import { awakeTimer } from '../common/timer.ts';
import type { Lease } from '../relay/relay.ts';
import { totalTokens } from '../relay/usage.ts';
import type { Settings } from '../settings/settings.ts';
import { Halt } from './halt.ts';
import type { Run } from './run.ts';

/** The share of a ceiling after which the child is told to finish. */
const NEAR = 0.85;
const LAST_STEPS = 2;

const COMMAND_MS = 600_000;

/** How long one of the child's commands may take: enough for a real build, and for the verification. */
export const commandTimeMs = ({ verifyTimeoutMs, runTimeoutMs }: Settings): number =>
  Math.ceil(Math.min(runTimeoutMs, Math.max(COMMAND_MS, verifyTimeoutMs)));

/** The run's own limit must be what ends a short run, so these never go below `COMMAND_MS`. */
export const commandTimeEnv = (settings: Settings) => ({
  BASH_DEFAULT_TIMEOUT_MS: String(Math.max(COMMAND_MS, commandTimeMs(settings))),
  BASH_MAX_TIMEOUT_MS: String(Math.ceil(Math.max(COMMAND_MS, settings.runTimeoutMs))),
});

/** Watches a run's limits on time, steps and tokens. It enforces the first, and the relay the others. */
export class Ceilings implements Disposable {
  readonly maxSteps: number;
  lease?: Lease;
  readonly #timer;

  constructor(
    run: Run,
    private readonly settings: Settings,
  ) {
    this.maxSteps = run.maxSteps ?? settings.maxSteps;
    const message = `The run reached its limit of ${settings.runTimeoutMs / 1000} s, which GSA_RUN_TIMEOUT sets.`;
    const isWaiting = () => this.lease?.isWaiting || run.questions.isHolding;
    this.#timer = awakeTimer(settings.runTimeoutMs, () => run.halt(new Halt('timeout', message)), isWaiting);
  }

  get stepsLeft(): number {
    return this.maxSteps - (this.lease?.usage.steps ?? 0);
  }

  get isNear(): boolean {
    const { runTimeoutMs, tokenBudget = Infinity } = this.settings;
    return (
      this.stepsLeft <= Math.max(LAST_STEPS, this.maxSteps * (1 - NEAR)) ||
      this.#timer.elapsedMs > runTimeoutMs * NEAR ||
      (this.lease ? totalTokens(this.lease.usage) : 0) > tokenBudget * NEAR
    );
  }

  [Symbol.dispose](): void {
    this.#timer[Symbol.dispose]();
  }
}
