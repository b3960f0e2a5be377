import type { LookupAddress } from 'node:dns';
import { isIP } from 'node:net';
import { logFailure } from '../common/debug.ts';
import { covers, isLoopback, isReserved, splitHost } from '../common/hosts.ts';

/** How long one run's connections wait for a verdict. The question itself stays open, for a later attempt. */
const HOLD_MS = 60_000;
const MOST_QUESTIONS = 10;

export interface KnownHosts {
  /** From `GSA_NETWORK` and the user's own settings. Only these may lead to any address. */
  user: string[];
  remembered: string[];
  /** The registries that the project names. */
  project: string[];
}

export interface PolicyParts {
  /** The managers' default registries, which take a while to find. */
  defaults(): Promise<string[]>;
  ask(host: string): Promise<boolean>;
  onRefused(host: string): void;
  resolve(name: string): Promise<LookupAddress[]>;
  holdMs?: number;
}

/** With `addresses`, the connection must go to one of them, as a second look-up could give others. */
export type Admission = { addresses?: LookupAddress[] } | undefined;

const names = (patterns: string[], host: string) => patterns.some((pattern) => covers(pattern, host));

/** Decides the connections of one run. */
export class Policy {
  readonly #verdicts = new Map<string, Promise<boolean>>();
  readonly #unanswered = new Set<string>();
  /** Settles once a question has gone unanswered for too long. After that, no connection waits. */
  readonly #impatient: Promise<false>;
  #losePatience = () => {};

  constructor(
    private readonly known: KnownHosts,
    private readonly parts: PolicyParts,
  ) {
    this.#impatient = new Promise((resolve) => {
      this.#losePatience = () => resolve(false);
    });
  }

  /** The hosts that were asked about, and have no verdict yet. */
  get unanswered(): string[] {
    return [...this.#unanswered];
  }

  /** Gives nothing for a refusal. `isDownload` is true of a plain GET or HEAD. */
  async admit(host: string, isDownload = false): Promise<Admission> {
    const admission = await this.#decide(host, isDownload);
    if (!admission) this.parts.onRefused(host);
    return admission;
  }

  async #decide(host: string, isDownload: boolean): Promise<Admission> {
    const { user, remembered, project } = this.known;
    const { name } = splitHost(host);
    if (names(user, host)) return {};
    if (isReserved(name)) return undefined;
    // A project must not be able to name the user's database as its registry.
    const isRegistry = names(project, host) && (isDownload || !isLoopback(name));
    const isKnown = isRegistry || names(remembered, host) || names(await this.parts.defaults(), host);
    if (!isKnown && !(await Promise.race([this.#verdict(host), this.#impatient]))) return undefined;
    if (isIP(name) || isLoopback(name)) return {};

    // Only now, since a look-up itself carries the name out. One that fails may still succeed at the user's proxy.
    const addresses = (await this.parts.resolve(name).catch(logFailure(`looking up ${name}`))) ?? [];
    return addresses.some(({ address }) => isLoopback(address) || isReserved(address)) ? undefined : { addresses };
  }

  #verdict(host: string): Promise<boolean> {
    const earlier = this.#verdicts.get(host);
    if (earlier || this.#verdicts.size >= MOST_QUESTIONS) return earlier ?? Promise.resolve(false);
    const timer = setTimeout(this.#losePatience, this.parts.holdMs ?? HOLD_MS).unref();
    this.#unanswered.add(host);
    const verdict = this.parts
      .ask(host)
      .catch(logFailure(`asking about ${host}`))
      .then((allow) => {
        clearTimeout(timer);
        this.#unanswered.delete(host);
        return allow === true;
      });
    this.#verdicts.set(host, verdict);
    return verdict;
  }
}
