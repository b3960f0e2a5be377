import { addUsage, noUsage, sumUsage, type Usage } from '../../relay/usage.ts';
import type { Uses } from '../parts.ts';

/** The local date, as 2027-01-31. */
function dayOf(time: number): string {
  const date = new Date(time);
  return new Date(time - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

/** What finished runs used in the last `days` days, by day and model, oldest first, and the Z.ai plan's use. */
export async function usage({ store, machine }: Uses<'store' | 'machine'>, days: number) {
  const firstDay = dayOf(Date.now() - (days - 1) * 86_400_000);
  const rows = new Map<string, { day: string; model: string; runs: number } & Usage>();
  for (const { at, model, usage } of store.usageLog()) {
    const day = dayOf(at);
    if (day < firstDay) continue;
    const row = rows.get(`${day} ${model}`);
    rows.set(`${day} ${model}`, { day, model, runs: (row?.runs ?? 0) + 1, ...addUsage(row ?? noUsage(), usage) });
  }
  const sorted = [...rows].sort(([a], [b]) => a.localeCompare(b)).map(([, row]) => row);
  return { rows: sorted, total: sumUsage(sorted), plan: (await machine.relay()).plan.read() };
}
