import path from 'node:path';
import * as z from 'zod';
import { shortHash } from '../common/hash.ts';
import type { ProviderName } from '../settings/schema.ts';
import type { ProviderSettings, Settings } from '../settings/settings.ts';
import { anthropicProtocol } from './anthropic.ts';
import { type Block, Blocks } from './blocks.ts';
import { utc } from './explain.ts';
import { type Fault, resetTime } from './faults.ts';
import type { Owners } from './line.ts';
import { knownModel } from './models.ts';
import { openAiProtocol } from './openai/protocol.ts';
import { endpointUrl, type Protocol } from './protocol.ts';
import { RequestQueue } from './queue.ts';
import type { Quirks } from './quirks.ts';
import { Upstream } from './upstream.ts';

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;

const ModelList = z.object({ data: z.array(z.object({ id: z.string() })) });

/** Hosted NIM's nominal rate. An endpoint of the user's own has none. */
export const requestsPerMinute = ({ baseUrl }: ProviderSettings): number | undefined =>
  new URL(baseUrl).hostname.endsWith('.api.nvidia.com') ? 40 : undefined;

/** All that the runs on one provider share. */
export class Provider {
  readonly settings: ProviderSettings;
  readonly protocol: Protocol;
  readonly queue: RequestQueue;
  readonly upstream: Upstream;
  /** What each model that has answered turned out to need. */
  readonly quirks = new Map<string, Quirks>();
  readonly #blocks: Blocks;

  constructor(name: ProviderName, settings: Settings, stateDir: string, owners: Owners) {
    this.settings = settings.providers[name];
    const { baseUrl, key, maxConcurrent } = this.settings;
    const folder = path.join(stateDir, 'queues', `${name}-${shortHash(JSON.stringify([new URL(baseUrl).host, key]))}`);
    this.protocol = name === 'glm' ? anthropicProtocol(settings) : openAiProtocol(settings);
    this.queue = new RequestQueue(folder, owners, maxConcurrent, requestsPerMinute(this.settings));
    this.upstream = new Upstream(this.settings, settings);
    this.#blocks = new Blocks(stateDir);
  }

  /** The models that a chat server lists, those in our table first, without any that was found missing. */
  async otherModels(missing: string): Promise<string[]> {
    const { name, baseUrl, key } = this.settings;
    if (name !== 'nim') return [];
    const url = endpointUrl(baseUrl.replace(/\/chat\/completions\/*$/, ''), '/models');
    const listed = ModelList.safeParse(await this.upstream.lookUp(url, key && `Bearer ${key}`)).data?.data ?? [];
    return listed
      .map(({ id }) => id)
      .filter((id) => /^[\w./:@+-]{1,100}$/.test(id) && id !== missing && !this.block(id))
      .sort((a, b) => Number(!knownModel(a)) - Number(!knownModel(b)));
  }

  /** What is remembered against calling `model`: the account's quota first. */
  block(model: string): Block | undefined {
    return this.#blocks.get(this.settings) ?? this.#blocks.get(this.settings, model);
  }

  /** Returns `message`, completed with how long the block lasts if the provider did not say. */
  rememberQuota(fault: Fault, model: string, message: string): string {
    const reset = resetTime(fault);
    const until = Math.min(reset ?? Date.now() + 5 * MINUTE, Date.now() + 32 * DAY);
    const full = reset ? message : `${message} It gave no reset time, and is not asked again before ${utc(until)}.`;
    // Z.ai also answers "no balance" for a model outside the plan, while the plan's own models still work.
    this.#blocks.set(this.settings, fault.facts.code === '1113' ? model : undefined, {
      kind: 'quota',
      until: new Date(until).toISOString(),
      message: full,
    });
    return full;
  }

  /** A 410 is for good, but a 404 may be a passing fault. */
  rememberMissing(fault: Fault, model: string, message: string): void {
    const until = new Date(Date.now() + (fault.facts.status === 410 ? 7 * DAY : 10 * MINUTE)).toISOString();
    this.#blocks.set(this.settings, model, { kind: 'model', until, message });
  }
}
