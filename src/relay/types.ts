import type { ProviderName } from '../settings/schema.ts';
import type { PlanUsage } from './plan-usage.ts';
import type { Usage } from './usage.ts';

/** How each line for `Route.onWait` begins. */
export const WAITING = 'Waiting for provider';

export interface RelayFailure {
  reason: 'auth' | 'quota' | 'provider' | 'token_budget' | 'max_steps';
  /** The cause, the fix and, where the provider gave one, the reset time. */
  message: string;
}

export interface Route {
  provider: ProviderName;
  /** The caller's choice, with or without `[1m]`. Absent, the provider's own list is used. */
  model?: string;
  /** Once `usage.steps` has reached it, the next request is refused without calling the provider. */
  maxSteps: number;
  /** Removes secrets from raw JSON text. Applied to every request body, and to what a provider says in an error. */
  redact(text: string): string;
  /** What the server has to tell the model, without secrets, by the id of the tool call whose result carries it. */
  notices?: ReadonlyMap<string, string>;
  /** Awaited before each request is read. Must not reject. */
  beforeRequest?(): Promise<void>;
  /** Awaited before a reply is completed, which is when the child starts on its tool calls. Must not reject. */
  beforeReply?(): Promise<unknown> | undefined;
  /** Called after each completed reply, and about once a second while the model writes. Must not throw. */
  onProgress?(): void;
  /** Called with a line for the parent when a wait begins, and with an empty one when it ends. Must not throw. */
  onWait?(line: string): void;
}

/** One run's use of the relay. */
export interface Lease {
  /** Live, from the provider's own counts. */
  readonly usage: Usage;
  /** Keyed by the model's name at the provider. */
  readonly byModel: Record<string, Usage>;
  /** The provider now in use. */
  readonly provider: ProviderName;
  /** The model now in use, by its name at the provider: without `[1m]`. */
  readonly model: string;
  /** Whether the provider or the model differs from the first choice. */
  readonly switched: boolean;
  /** Short sentences for the parent. */
  readonly notes: string[];
  /** Of the reply now streaming (an estimate), or else of the last one. */
  readonly tokensPerSecond: number | undefined;
  /** True while a request waits in the provider's queue or before a retry. */
  readonly isWaiting: boolean;
  /**
   * Set before the child gets a final error. Further requests get the same error without calling the provider.
   * An overflow or a spent output limit sets it too, but only until the child asks again, so read it after a turn.
   */
  readonly failure: RelayFailure | undefined;
  /** For the summary turn: clears `failure`, grants one step past the ceilings, and forbids tools from now on. */
  textOnly(): void;
  /** The token stops working, and requests in flight or queued are aborted. */
  close(): void;
}

export interface Relay {
  /** `ANTHROPIC_BASE_URL` for children. The listener does not keep the process alive. */
  readonly url: string;
  /** Makes `token` valid until the lease is closed. An earlier lease on the same token is closed first. */
  open(token: string, route: Route): Lease;
  /** Why the provider is not being called, while its quota is known to be spent. */
  blocked(provider: ProviderName): string | undefined;
  readonly plan: PlanUsage;
  close(): Promise<void>;
}
