import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { ProviderSettings } from '../settings/settings.ts';
import { utc } from './explain.ts';
import type { Upstream } from './upstream.ts';

/** How much of one of the Z.ai plan's allowances is spent. */
export interface PlanWindow {
  window: string;
  used_percent: number;
  resets_at?: string;
}

const FRESH_MS = 60_000;
const STALE_MS = 15 * 60_000;
const WINDOWS = new Map([
  [3, 'five-hour'],
  [6, 'weekly'],
]);

const Limit = z.object({
  type: z.unknown().optional(),
  unit: z.number(),
  percentage: z.number(),
  nextResetTime: z.number().positive().max(1e14).optional().catch(undefined),
});
const Answer = z.object({ data: z.object({ limits: z.array(Limit.optional().catch(undefined)) }) });

function windowsIn(answer: unknown): PlanWindow[] {
  return (Answer.safeParse(answer).data?.data.limits ?? []).flatMap((limit) => {
    const window = limit && WINDOWS.get(limit.unit);
    if (!window) return [];
    const { percentage, nextResetTime } = limit;
    return { window, used_percent: percentage, resets_at: nextResetTime ? utc(nextResetTime) : undefined };
  });
}

export const planLine = (windows: PlanWindow[] = []): string =>
  windows
    .map(
      ({ window, used_percent, resets_at }) =>
        `${window} ${used_percent}% used${resets_at ? `, resets at ${resets_at}` : ''}`,
    )
    .join('; ');

/** Looks up the plan's use, at most once a minute, on the host that already has the key. */
export class PlanUsage {
  #askedAt = 0;
  #known: { at: number; windows: PlanWindow[] } | undefined;

  constructor(
    private readonly provider: ProviderSettings,
    private readonly upstream: Upstream,
  ) {}

  /** Never rejects. An answer that takes over `patienceMs` is kept for the next call. */
  async get(patienceMs: number): Promise<PlanWindow[] | undefined> {
    const { key, baseUrl } = this.provider;
    if (key && Date.now() - this.#askedAt >= FRESH_MS) {
      this.#askedAt = Date.now();
      const asked = this.upstream.lookUp(new URL('/api/monitor/usage/quota/limit', baseUrl), key).then((answer) => {
        const windows = windowsIn(answer);
        if (windows.length > 0) this.#known = { at: Date.now(), windows };
      });
      await Promise.race([asked, sleep(patienceMs, undefined, { ref: false })]);
    }
    return this.#known && Date.now() - this.#known.at < STALE_MS ? this.#known.windows : undefined;
  }
}
