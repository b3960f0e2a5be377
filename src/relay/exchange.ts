import { setTimeout as sleep } from 'node:timers/promises';
import { debug } from '../common/debug.ts';
import type { ProviderName } from '../settings/schema.ts';
import type { Settings } from '../settings/settings.ts';
import type { ChildError, Downstream } from './downstream.ts';
import { explain, missingKey, quote } from './explain.ts';
import { Fault, LONGEST_WAIT_MS } from './faults.ts';
import type { RunLease } from './lease.ts';
import type { Attempt, Call } from './protocol.ts';
import type { Provider } from './provider.ts';
import type { Slot } from './queue.ts';
import type { RelayFailure } from './types.ts';
import { estimateRequest, estimateTokens, noTokens } from './usage.ts';

export interface Shared {
  settings: Settings;
  providers: Record<ProviderName, Provider>;
  /** The first pause before a retry. */
  backoffMs: number;
}

const STATUS = { auth: 401, quota: 429, provider: 502, token_budget: 403, max_steps: 403 };
const PROGRESS_MS = 1000;
const MOST_BETA_SETS = 3;

/** One request of a child, seen through queueing, retries and changes of model or provider to a single answer. */
export class Exchange {
  #retries = 0;
  #delayMs = 0;
  #answered = false;
  /** Kept across retries, and dropped when the model changes. */
  #attempt: { provider: Provider; model: string; attempt: Attempt } | undefined;

  constructor(
    private readonly shared: Shared,
    private readonly lease: RunLease,
    private readonly call: Call,
    private readonly child: Downstream,
    private readonly signal: AbortSignal,
  ) {}

  /** Answers the child, unless `signal` aborts: then it rejects. */
  async run(): Promise<void> {
    const { lease, signal } = this;
    const { deferredError, refusedBetas } = lease;
    lease.deferredError = undefined;
    if (deferredError && !this.call.body.stream) return this.#refuse(deferredError);
    // After a 400, Claude Code asks again without its newest beta features. That is worth a try.
    if (refusedBetas.size > 0 && refusedBetas.size < MOST_BETA_SETS && !refusedBetas.has(this.#betas)) {
      lease.failure = undefined;
    }

    const tickets: Partial<Record<ProviderName, number>> = {};
    while (this.#mayCall()) {
      const name = lease.provider;
      const provider = this.shared.providers[name];
      const queuedAt = performance.now();
      tickets[name] ??= provider.queue.ticket();
      await provider.queue.run(tickets[name], signal, async (slot) => {
        lease.waitedMs += performance.now() - queuedAt;
        // During the wait, another run may have found the quota spent or the model gone.
        if (this.#mayCall() && lease.provider === name) await this.#try(provider, slot);
      });
      if (this.#delayMs > 0) await sleep(this.#delayMs, undefined, { signal });
      this.#delayMs = 0;
    }
  }

  get #betas(): string {
    return String(this.call.headers['anthropic-beta']);
  }

  /** Steers the lease round what is known to fail. Where that is not possible, it answers the child. */
  #mayCall(): boolean {
    const { lease } = this;
    while (!this.#answered) {
      const provider = this.shared.providers[lease.provider];
      const block = provider.block(lease.model);
      const failure = lease.failure ?? lease.ceiling();
      if (failure) this.#fail(failure);
      else if (!provider.settings.ready) this.#fail(missingKey(provider.settings));
      else if (block?.kind === 'quota') lease.fallBack() || this.#fail({ reason: 'quota', message: block.message });
      // The last model is always asked, so that a run never fails on memory of a 404 alone.
      else if (block && lease.hasNextModel) lease.nextModel();
      else return true;
    }
    return false;
  }

  async #try(provider: Provider, slot: Slot): Promise<void> {
    const { lease, child } = this;
    const { model } = lease;
    if (this.#attempt?.provider !== provider || this.#attempt.model !== model) {
      this.#attempt = { provider, model, attempt: provider.protocol(this.call, model) };
    }
    const current = this.#attempt;
    child.restart();
    try {
      await this.#send(provider, current.attempt);
      slot.succeeded();
    } catch (fault) {
      if (!(fault instanceof Fault) || this.signal.aborted) throw fault;
      // The provider's own words stay out of the log, since they may echo the request.
      debug(`asking ${model}`, `${fault.kind}, HTTP ${fault.facts.status ?? 'status unknown'}`);
      const amended = current.attempt.amend?.(fault);
      if (amended?.note) lease.note(amended.note);
      if (amended) current.attempt = amended;
      // A refusal that our own other requests caused is no failed try: the queue, now narrower, takes care of it.
      else if (fault.kind !== 'busy' || !slot.refused(fault.facts.retryAfterMs)) this.#handle(fault, provider, model);
    }
  }

  async #send(provider: Provider, attempt: Attempt): Promise<void> {
    const { lease, child } = this;
    const reader = attempt.reader(child);
    const sentAt = performance.now();
    let reportedAt = sentAt;
    const report = (output: number) => {
      reportedAt = performance.now();
      lease.tokensPerSecond = Math.round((output * 1000) / Math.max(1, reportedAt - sentAt));
      lease.route.onProgress?.();
    };

    try {
      const { closed } = await provider.upstream.send(attempt, reader, this.signal, () => {
        if (performance.now() - reportedAt >= PROGRESS_MS) report(estimateTokens(reader.characters));
      });
      const ending = reader.end();
      if (!ending) throw new Fault('transient', 'the reply broke off');
      if (!reader.tokens) lease.note('The provider gave no token counts, so usage is estimated.');
      const tokens = reader.tokens ?? {
        ...noTokens(),
        input: estimateRequest(attempt.body),
        output: estimateTokens(reader.characters),
      };
      lease.record(attempt.model, tokens, 1);
      lease.refusedBetas.clear();
      this.#answered = true;
      await lease.route.beforeReply?.();
      child.complete(ending, tokens);
      report(tokens.output);
      await closed;
    } catch (error) {
      // The provider charges for a broken reply too.
      if (reader.tokens && !this.#answered) lease.record(attempt.model, reader.tokens, 0);
      throw error;
    }
  }

  #handle(fault: Fault, provider: Provider, model: string): void {
    const { lease } = this;
    const { settings, backoffMs } = this.shared;
    const { kind, facts } = fault;
    const said = quote(fault, settings, lease.route.redact);
    const failure = explain(fault, said, provider.settings, model);
    const { retryAfterMs = 0 } = facts;

    if (kind === 'overflow') {
      // Claude Code compacts on these very words.
      const error = { status: 400, message: 'Prompt is too long' };
      if (this.child.started) lease.deferredError = error;
      this.#refuse(error);
    } else if (kind === 'quota') {
      const message = provider.rememberQuota(fault, model, failure.message);
      if (!lease.fallBack()) this.#fail({ ...failure, message });
    } else if (kind === 'model' && lease.hasNextModel) {
      provider.rememberMissing(fault, model, failure.message);
      lease.note(`Model ${model} is ${facts.status === 410 ? 'retired' : 'not available'}, so the next was used.`);
      if (lease.model === model) lease.nextModel();
    } else if (
      (kind === 'busy' || kind === 'transient') &&
      this.#retries < settings.maxRetries &&
      retryAfterMs <= LONGEST_WAIT_MS
    ) {
      // A rate limit takes up to a minute to lift, so its pauses grow faster.
      const pause = Math.min(backoffMs * (kind === 'busy' ? 4 : 2.5) ** this.#retries++, 60_000);
      this.#delayMs = Math.max(retryAfterMs, pause * (0.75 + Math.random() / 2));
    } else {
      const mayBeBetas = kind === 'rejected' && facts.status === 400 && facts.code !== '1301';
      if (mayBeBetas && lease.provider === 'glm') lease.refusedBetas.add(this.#betas);
      else lease.refusedBetas.clear();
      this.#fail(failure);
    }
  }

  #fail(failure: RelayFailure): void {
    this.lease.failure = failure;
    const status = failure.reason === 'provider' && this.lease.refusedBetas.size > 0 ? 400 : STATUS[failure.reason];
    this.#refuse({ status, message: failure.message });
  }

  #refuse(error: ChildError): void {
    this.#answered = true;
    this.child.fail(error);
  }
}
