import { setTimeout as sleep } from 'node:timers/promises';
import { debug } from '../common/debug.ts';
import type { ProviderName } from '../settings/schema.ts';
import type { Settings } from '../settings/settings.ts';
import { Adapter } from './adapter.ts';
import type { ChildError, Downstream } from './downstream.ts';
import { explain, missingKey, offering, outputSpent, quote } from './explain.ts';
import { Fault, isOverload } from './faults.ts';
import type { RunLease } from './lease.ts';
import type { Call } from './protocol.ts';
import type { Provider } from './provider.ts';
import { NO_FINISH_REASON } from './quirks.ts';
import { finishReply, type Reply } from './reply.ts';
import { Retries } from './retries.ts';
import type { RelayFailure } from './types.ts';
import { estimateRequest, estimateTokens, noTokens, type Tokens } from './usage.ts';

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
  readonly #retries: Retries;
  readonly #tickets: Partial<Record<ProviderName, string>> = {};
  readonly #busyModels = new Set<string>();
  /** Kept across retries, and dropped when the model changes. */
  #adapter: Adapter | undefined;
  #answered = false;
  #delivered: Promise<void> | undefined;

  constructor(
    private readonly shared: Shared,
    private readonly lease: RunLease,
    private readonly call: Call,
    private readonly child: Downstream,
    private readonly signal: AbortSignal,
  ) {
    this.#retries = new Retries(shared.settings.maxRetries, shared.backoffMs);
  }

  /** Answers the child, unless `signal` aborts: then it rejects. */
  async run(): Promise<void> {
    const { lease } = this;
    const { deferredError, refusedBetas } = lease;
    lease.deferredError = undefined;
    if (deferredError && !this.call.body.stream) return this.#refuse(deferredError);
    lease.setback = undefined;
    // After a 400, Claude Code asks again without its newest beta features. That is worth a try.
    if (refusedBetas.size > 0 && refusedBetas.size < MOST_BETA_SETS && !refusedBetas.has(this.#betas)) {
      lease.finalFailure = undefined;
    }

    while (this.#mayCall()) {
      const failed = await this.#takeTurn(this.shared.providers[lease.provider]);
      if (failed) await this.#handle(failed.fault, failed.adapter);
    }
    await this.#delivered;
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
      const failure = lease.finalFailure ?? lease.ceiling();
      if (failure) this.#fail(failure);
      else if (!provider.settings.ready) this.#fail(missingKey(provider.settings));
      else if (block?.kind === 'quota') lease.fallBack() || this.#fail({ reason: 'quota', message: block.message });
      // The last model is always asked, so that a run never fails on memory of a 404 alone.
      else if (block && lease.hasNextModel) lease.dropModel();
      else return true;
    }
    return false;
  }

  /** Makes one attempt, in its turn. Gives the fault that is left to deal with, if any. */
  async #takeTurn(provider: Provider): Promise<{ fault: Fault; adapter: Adapter } | undefined> {
    const { lease, signal } = this;
    const { name } = provider.settings;
    this.#tickets[name] ??= provider.queue.ticket();
    let endWait: (() => void) | undefined;
    using slot = await provider.queue
      .take(this.#tickets[name], signal, () => {
        endWait = lease.beginWait('in the queue');
      })
      .finally(() => endWait?.());
    // During the wait, another run may have found the quota spent or the model gone.
    if (!this.#mayCall() || lease.provider !== name) return undefined;

    if (this.#adapter?.provider !== provider || this.#adapter.model !== lease.model) {
      this.#adapter = new Adapter(provider, lease.model, this.call, lease);
    }
    const adapter = this.#adapter;
    try {
      await this.#send(adapter);
      slot.succeeded();
      return undefined;
    } catch (fault) {
      if (!(fault instanceof Fault) || signal.aborted) throw fault;
      // The provider's own words stay out of the log, since they may echo the request.
      debug(`asking ${adapter.model}`, `${fault.kind}, HTTP ${fault.facts.status ?? 'status unknown'}`);
      if (adapter.amend(fault)) return undefined;
      // A refusal that our own other requests caused is no failed try: the queue, now narrower, takes care of it.
      if (fault.kind === 'busy' && slot.refused(fault.facts.retryAfterMs)) return undefined;
      if (fault.kind !== 'quota') return { fault, adapter };
      // Those who wait must find the quota spent when their turn comes.
      const failure = this.#explain(fault, adapter);
      const message = provider.rememberQuota(fault, adapter.model, failure.message);
      if (!lease.fallBack()) this.#fail({ ...failure, message });
      return undefined;
    }
  }

  async #send(adapter: Adapter): Promise<void> {
    const { lease, child } = this;
    const { attempt, provider } = adapter;
    child.restart();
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
      // Some servers never give one. That is believed when it happens twice running.
      if (!ending.reason && !adapter.quirks.omitsFinish) {
        throw new Fault('transient', 'the reply had no finish reason', { code: NO_FINISH_REASON });
      }
      const reply = finishReply(child.content, ending, this.call.body, lease);
      if (!reader.tokens) lease.note('The provider gave no token counts, so usage is estimated.');
      const tokens = reader.tokens ?? {
        ...noTokens(),
        input: estimateRequest(attempt.body),
        output: estimateTokens(reader.characters),
      };
      this.#accept(adapter, reply, tokens);
      adapter.succeeded({ hadFinishReason: Boolean(ending.reason) });
      // The turn at the provider ends without waiting for this, as the child's files may still be on their way.
      this.#delivered = Promise.resolve(lease.route.beforeReply?.()).then(() => {
        child.complete(reply, tokens);
        report(tokens.output);
      });
      await closed;
    } catch (error) {
      // The provider charges for a broken reply too.
      if (reader.tokens && !this.#answered) lease.record(attempt.model, reader.tokens, 0);
      throw error;
    }
  }

  #accept({ attempt, provider, model }: Adapter, reply: Reply, tokens: Tokens): void {
    const { lease } = this;
    this.#answered = true;
    lease.record(attempt.model, tokens, 1);
    lease.refusedBetas.clear();
    for (const busy of this.#busyModels)
      if (busy !== model) lease.note(`Model ${busy} was busy, so the next was used.`);
    if (reply.stop_reason === 'max_tokens') lease.setback = outputSpent(provider.settings, attempt, reply, tokens);
  }

  #quote(fault: Fault): string {
    return quote(fault, this.shared.settings, this.lease.route.redact);
  }

  #explain(fault: Fault, { provider, model }: Adapter): RelayFailure {
    return explain(fault, this.#quote(fault), provider.settings, model);
  }

  async #handle(fault: Fault, adapter: Adapter): Promise<void> {
    const { lease } = this;
    const { kind, facts } = fault;
    const failure = this.#explain(fault, adapter);
    if (kind === 'overflow') return this.#askToCompact(failure);
    // Where the model has answered before, a wrong address is more likely a gateway's passing fault.
    const isDoubtful = kind === 'address' || (facts.status === 404 && !lease.hasNextModel);
    if (isDoubtful && adapter.provider.quirks.has(adapter.model)) facts.mostRetries = 2;
    if (this.#givesWay(fault, adapter.model)) return;

    const pauseMs = this.#retries.pauseAfter(fault);
    if (pauseMs !== undefined) {
      const endWait = lease.beginWait(
        `${Math.ceil(pauseMs / 1000)} s before retry ${this.#retries.count}`,
        this.#quote(fault),
      );
      return sleep(pauseMs, undefined, { signal: this.signal }).finally(endWait);
    }
    if (kind === 'model') return this.#passOver(fault, adapter, failure);
    if (kind === 'rejected' && facts.status === 400 && lease.provider === 'glm') lease.refusedBetas.add(this.#betas);
    else lease.refusedBetas.clear();
    this.#fail(failure);
  }

  #askToCompact(failure: RelayFailure): void {
    // Claude Code compacts on these very words.
    const error = { status: 400, message: 'Prompt is too long' };
    if (this.child.started) this.lease.deferredError = error;
    this.lease.setback = failure;
    this.#refuse(error);
  }

  async #passOver(fault: Fault, { provider, model }: Adapter, failure: RelayFailure): Promise<void> {
    const { lease } = this;
    if (!lease.hasNextModel)
      return this.#fail(offering(failure, await provider.otherModels(model), lease.route.redact));
    provider.rememberMissing(fault, model, failure.message);
    lease.note(`Model ${model} is ${fault.facts.status === 410 ? 'retired' : 'not available'}, so the next was used.`);
    if (lease.model === model) lease.dropModel();
  }

  /** Moves on from a busy model. Returns whether the next is one that this request has yet to find busy. */
  #givesWay(fault: Fault, model: string): boolean {
    const { lease } = this;
    if (!lease.hasNextModel || !isOverload(fault)) return false;
    // A 429 may be about the account, so the model gets one more chance.
    if (fault.kind === 'busy' && this.#retries.count < Math.min(1, this.shared.settings.maxRetries)) return false;
    this.#busyModels.add(model);
    if (lease.model === model) lease.postponeModel();
    return !this.#busyModels.has(lease.model);
  }

  #fail(failure: RelayFailure): void {
    this.lease.finalFailure = failure;
    const status = failure.reason === 'provider' && this.lease.refusedBetas.size > 0 ? 400 : STATUS[failure.reason];
    this.#refuse({ status, message: failure.message });
  }

  #refuse(error: ChildError): void {
    this.#answered = true;
    this.child.fail(error);
  }
}
