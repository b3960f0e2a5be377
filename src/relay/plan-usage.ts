import { mkdirSync } from 'node:fs';
import path from 'node:path';
import * as z from 'zod';
import { logFailure } from '../common/debug.ts';
import { namesIn, replaceFile, textOf } from '../common/files.ts';
import { shortHash } from '../common/hash.ts';
import { tryJson } from '../common/text.ts';
import type { ProviderSettings } from '../settings/settings.ts';
import { utc } from './explain.ts';
import type { Upstream } from './upstream.ts';

/** How much of one of the Z.ai plan's allowances is spent. */
export interface PlanWindow {
  window: string;
  used_percent: number;
  resets_at?: string;
  /** When it was read, if that was a while ago. */
  as_of?: string;
}

const MINUTE = 60_000;
const RECENT_MS = 5 * MINUTE;
const WINDOWS = new Map([
  [3, { window: 'five-hour', lengthMs: 5 * 60 * MINUTE }],
  [6, { window: 'weekly', lengthMs: 7 * 24 * 60 * MINUTE }],
]);

const time = z.number().positive().max(1e14);
const Limit = z.object({ unit: z.number(), percentage: z.number(), nextResetTime: time.optional().catch(undefined) });
const Answer = z.object({ data: z.object({ limits: z.array(Limit.optional().catch(undefined)) }) });
const Reading = z.object({ at: time, limits: z.array(Limit) });

const readingIn = (file: string) => Reading.safeParse(tryJson(textOf(file))).data;

export const planLine = (windows: PlanWindow[] = []): string =>
  windows
    .map(
      ({ window, used_percent, resets_at }) =>
        `${window} ${used_percent}% used${resets_at ? `, resets at ${resets_at}` : ''}`,
    )
    .join('; ') + (windows[0]?.as_of ? ` (as of ${windows[0].as_of})` : '');

/** The plan's use as it was last looked up, by any process that shares `folder`. Reading it never waits. */
export class PlanUsage {
  readonly #file: string;
  #askedAt = 0;

  constructor(
    private readonly provider: ProviderSettings,
    private readonly upstream: Upstream,
    private readonly folder: string,
  ) {
    const account = shortHash(JSON.stringify([new URL(provider.baseUrl).host, provider.key]));
    this.#file = path.join(folder, `plan-${account}.json`);
  }

  /** Whether the endpoint has the path of Z.ai's. Runs on any other make no look-up. */
  get isLikely(): boolean {
    return new URL(this.provider.baseUrl).pathname.startsWith('/api/anthropic');
  }

  /** Whether there is a key, and no reading or try in the last minute. */
  get isDue(): boolean {
    const isOld = (at = 0) => Math.abs(Date.now() - at) >= MINUTE;
    return Boolean(this.provider.key) && isOld(this.#askedAt) && isOld(readingIn(this.#file)?.at);
  }

  /** The windows that have not been reset since they were read. */
  read(): PlanWindow[] | undefined {
    // The key is often in a host's settings alone. A terminal without it shows the account that was read last.
    const all = () => namesIn(this.folder).filter((name) => /^plan-\w+\.json$/.test(name));
    const files = this.provider.key ? [this.#file] : all().map((name) => path.join(this.folder, name));
    const [reading] = files.flatMap((file) => readingIn(file) ?? []).sort((a, b) => b.at - a.at);
    const windows = reading?.limits.flatMap(({ unit, percentage, nextResetTime }) => {
      const kind = WINDOWS.get(unit);
      if (!kind || (nextResetTime ?? reading.at + kind.lengthMs) < Date.now()) return [];
      return {
        window: kind.window,
        used_percent: percentage,
        resets_at: nextResetTime ? utc(nextResetTime) : undefined,
        as_of: Date.now() - reading.at < RECENT_MS ? undefined : utc(reading.at),
      };
    });
    return windows?.length ? windows : undefined;
  }

  /** Looks it up if that is due, on the host that already has the key. Never rejects. */
  async refresh(): Promise<void> {
    if (!this.isDue) return;
    this.#askedAt = Date.now();
    await this.#lookUp().catch(logFailure("storing the plan's use"));
  }

  async #lookUp(): Promise<void> {
    const { key, baseUrl } = this.provider;
    const answer = await this.upstream.lookUp(new URL('/api/monitor/usage/quota/limit', baseUrl), key);
    const limits = Answer.safeParse(answer).data?.data.limits.filter((limit) => limit && WINDOWS.has(limit.unit));
    if (!limits?.length) return;
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    replaceFile(this.#file, JSON.stringify({ at: Date.now(), limits }));
  }
}
