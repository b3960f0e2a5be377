import { oneLine } from '../common/text.ts';
import type { ProviderName } from '../settings/schema.ts';
import type { Settings } from '../settings/settings.ts';
import type { ChildError } from './downstream.ts';
import { upstreamName } from './messages.ts';
import type { Quirks } from './quirks.ts';
import { type Lease, type RelayFailure, type Route, WAITING } from './types.ts';
import { addUsage, noUsage, priced, type Tokens, totalTokens, type Usage } from './usage.ts';

const LONG_WAIT_MS = 10_000;

/** The state of one run in the relay: where its requests go, what they have cost, and whether it may go on. */
export class RunLease implements Lease {
  readonly route: Route;
  usage = noUsage();
  byModel: Record<string, Usage> = {};
  provider: ProviderName;
  tokensPerSecond: number | undefined;
  /** Every further request gets it. */
  finalFailure: RelayFailure | undefined;
  /** What the child may yet overcome, as by compacting. It stands as the failure until the child asks again. */
  setback: RelayFailure | undefined;
  toolsAllowed = true;
  /** By model: what holds for this run alone. */
  readonly quirks = new Map<string, Quirks>();
  readonly usedIds = new Set<string>();
  /** An error that came too late for a status. The child then asks again without streaming, and is given this. */
  deferredError: ChildError | undefined;
  /** The sets of beta features with which the provider has refused the current step. */
  readonly refusedBetas = new Set<string>();

  readonly #settings: Settings;
  readonly #onClose: () => void;
  readonly #notes = new Set<string>();
  readonly #requests = new Set<AbortController>();
  readonly #firstModel: string;
  /** The model in use, then those to try after it. */
  #models: string[];
  #grantedUntil = 0;
  #waits = 0;
  #waitedMs = 0;
  #closed = false;

  constructor(route: Route, settings: Settings, onClose: () => void) {
    this.route = route;
    this.provider = route.provider;
    this.#settings = settings;
    this.#onClose = onClose;
    this.#models = (route.model ? [route.model] : settings.providers[route.provider].models).map(upstreamName);
    this.#firstModel = this.model;
  }

  get model(): string {
    return this.#models[0] ?? '';
  }

  get failure(): RelayFailure | undefined {
    return this.finalFailure ?? this.setback;
  }

  get isWaiting(): boolean {
    return this.#waits > 0;
  }

  get switched(): boolean {
    return this.provider !== this.route.provider || this.model !== this.#firstModel;
  }

  get notes(): string[] {
    // Callers collect notes as the run goes, so the wording must not change with the time.
    const wait = `Waited over ${LONG_WAIT_MS / 1000} s for the provider, in the queue (GSA_MAX_CONCURRENT) or between retries.`;
    return [...this.#notes, ...(this.#waitedMs >= LONG_WAIT_MS ? [wait] : [])];
  }

  get hasNextModel(): boolean {
    return this.#models.length > 1;
  }

  note(sentence: string): void {
    this.#notes.add(sentence);
  }

  dropModel(): void {
    this.#models.shift();
  }

  /** Moves the model in use to the end of the list. */
  postponeModel(): void {
    this.#models.push(...this.#models.splice(0, 1));
  }

  /** Shows the run as waiting, until the function that it returns is called. */
  beginWait(how: string, cause?: string): () => void {
    const since = performance.now();
    this.#waits++;
    this.tokensPerSecond = undefined;
    this.route.onWait?.(oneLine(`${WAITING} ${this.provider}, ${how}${cause ? ` (${cause})` : ''}`, 120));
    return () => {
      this.#waitedMs += performance.now() - since;
      if (--this.#waits === 0) this.route.onWait?.('');
    };
  }

  /** Moves to `GSA_FALLBACK`, if there is one and the run is not there yet. */
  fallBack(): boolean {
    const { fallback, providers } = this.#settings;
    if (!fallback || fallback === this.provider) return false;
    this.note(
      `The ${this.provider} quota is spent, so the run fell back to ${fallback} at step ${this.usage.steps + 1}.`,
    );
    this.provider = fallback;
    this.#models = providers[fallback].models.map(upstreamName);
    return true;
  }

  record(model: string, tokens: Tokens, steps: number): void {
    const used = priced(model, tokens, steps);
    const before = Object.hasOwn(this.byModel, model) ? this.byModel[model] : undefined;
    this.usage = addUsage(this.usage, used);
    this.byModel = { ...this.byModel, [model]: addUsage(before ?? noUsage(), used) };
  }

  /** The ceiling that forbids another step, if any. */
  ceiling(): RelayFailure | undefined {
    const { steps } = this.usage;
    const { tokenBudget } = this.#settings;
    const tokens = totalTokens(this.usage);
    if (steps < this.#grantedUntil) return undefined;
    if (tokenBudget && tokens >= tokenBudget) {
      const message = `The run used ${tokens} tokens of its ${tokenBudget}. Continue it, or raise GSA_TOKEN_BUDGET.`;
      return { reason: 'token_budget', message };
    }
    if (steps < this.route.maxSteps) return undefined;
    const message = `The run reached its limit of ${this.route.maxSteps} steps. Continue it, or raise GSA_MAX_STEPS.`;
    return { reason: 'max_steps', message };
  }

  /** Aborts `request` when the lease closes. Returns the way to stop tracking it. */
  track(request: AbortController): () => void {
    if (this.#closed) request.abort();
    this.#requests.add(request);
    return () => this.#requests.delete(request);
  }

  textOnly(): void {
    this.finalFailure = this.setback = undefined;
    this.deferredError = undefined;
    this.refusedBetas.clear();
    this.toolsAllowed = false;
    this.#grantedUntil = this.usage.steps + 1;
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#onClose();
    for (const request of this.#requests) request.abort();
  }
}
