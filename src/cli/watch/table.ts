// The list page's parts: the summary above it, and a row for each agent.
import path from 'node:path';
import stringWidth from 'string-width';
import { blue, bold, cyan, dim, green, inverse, red, yellow } from 'yoctocolors';
import type { Entry, Snapshot } from '../../agents/overview.ts';
import type { PlanWindow } from '../../relay/plan-usage.ts';
import { totalTokens } from '../../relay/usage.ts';
import { runIdOf } from '../../store/ids.ts';
import type { RunRecord } from '../../store/records.ts';
import { duration } from '../render.ts';
import { cell, wrap } from './cells.ts';
import { doingOf, isQueued, labelOf, queueLine } from './status.ts';

type Paint = (text: string) => string;

const GAP = '  ';
const COLOURS: Record<string, Paint> = {
  asking: (text) => bold(yellow(text)),
  queued: blue,
  completed: green,
  unverified: yellow,
  failed: red,
  cancelled: dim,
};

export function stateOf(run: RunRecord): string {
  if (run.state === 'working') return run.permission ? 'asking' : run.phase;
  return run.state === 'completed_unverified' ? 'unverified' : run.state;
}

export const colourOf = (run: RunRecord): Paint => COLOURS[stateOf(run)] ?? cyan;

function short(count: number): string {
  if (count < 1000) return String(count);
  const [scaled, unit] = count < 999_500 ? [count / 1e3, 'k'] : [count / 1e6, 'M'];
  return scaled.toFixed(scaled < 99.95 ? 1 : 0) + unit;
}

/** In one unit, so that an idle screen seldom changes. */
const ago = (ms: number) => (ms < 60_000 ? 'now' : `${/\d+\D/.exec(duration(ms))?.[0]} ago`);

interface Column {
  title: string;
  /** Without one, it takes what is left. */
  width?: number;
  align?: 'right';
  text(entry: Entry, now: number): string;
  paint?(run: RunRecord): Paint;
}

/** The columns that fit, the least telling ones being the first to go. */
function columnsFor(entries: Entry[], width: number): Column[] {
  const widest = (text: (entry: Entry) => string, most: number) =>
    Math.min(most, Math.max(7, ...entries.map((entry) => stringWidth(text(entry)))));
  const project = ({ agent }: Entry) => path.basename(agent.workspace);
  const runId = ({ run }: Entry) => runIdOf(run);
  const hasProjects = new Set(entries.map(({ agent }) => agent.workspace)).size > 1;
  const columns: (Column | false)[] = [
    { title: 'RUN', width: widest(runId, 14), text: runId },
    { title: 'STATE', width: 10, text: ({ run }) => stateOf(run), paint: colourOf },
    width >= 44 && { title: 'STEP', width: 4, align: 'right', text: ({ run }) => String(run.usage.steps) },
    width >= 54 && { title: 'TOKENS', width: 6, align: 'right', text: ({ run }) => short(totalTokens(run.usage)) },
    width >= 95 && {
      title: 'TIME',
      width: 7,
      align: 'right',
      text: ({ run }, now) => (run.state === 'working' ? duration(now - run.createdAt) : ago(now - run.activeAt)),
    },
    width >= 115 && hasProjects && { title: 'PROJECT', width: widest(project, 14), text: project },
    width >= 70 && { title: 'TASK', width: widest(labelOf, Math.floor(width / 5)), text: labelOf },
    width >= 32 && {
      title: 'NOW',
      text: ({ run }) => doingOf(run),
      paint: (run) => (run.state !== 'working' ? dim : run.permission ? yellow : String),
    },
  ];
  return columns.filter((column) => column !== false);
}

/** The heading and a row for each of `shown`. Widths suit all `entries`, so that they hold still under scrolling. */
export function tableOf(entries: Entry[], shown: Entry[], selected: Entry | undefined, width: number, now: number) {
  const columns = columnsFor(entries, width);
  const rest = columns.reduce((left, column) => left - (column.width ? column.width + GAP.length : 0), width - 2);
  const fit = (column: Column, text: string) => cell(text, column.width ?? rest, column.align);
  const row = (entry: Entry) => {
    const cells = columns.map((column) => {
      const text = fit(column, column.text(entry, now));
      return entry === selected ? text : (column.paint?.(entry.run)(text) ?? text);
    });
    return entry === selected ? inverse(`> ${cells.join(GAP)}`) : `  ${cells.join(GAP)}`;
  };
  return [dim(`  ${columns.map((column) => fit(column, column.title)).join(GAP)}`), ...shown.map(row)];
}

function quotaLine(plan: PlanWindow[], now: number): string {
  const time = (text: string) => Date.parse(text.replace(' ', 'T').replace(' UTC', 'Z'));
  const windows = plan.map(({ window, used_percent, resets_at }) => {
    const reset = resets_at && `, resets in ${duration(time(resets_at) - now).replace(/(?<=m)\d+s/, '')}`;
    return `${window} ${used_percent}%${reset ?? ''}`;
  });
  return windows.join('; ') + (plan[0]?.as_of ? ` (${ago(now - time(plan[0].as_of))})` : '');
}

/** How many agents do what, the queues and the quota. */
export function summaryOf(snapshot: Snapshot, width: number, now: number): string[] {
  const { entries, older, plan, spent } = snapshot;
  const working = entries.filter(({ run }) => run.state === 'working');
  const asking = working.filter(({ run }) => stateOf(run) === 'asking').length;
  const queued = working.filter(isQueued).length;
  const counts = [
    asking > 0 && bold(yellow(`${asking} asking`)),
    `${working.length - asking - queued} working`,
    queued > 0 && `${queued} queued`,
    `${entries.length - working.length + older} finished`,
  ];
  const line = (label: string, text: string, paint: Paint = String) =>
    dim(cell(label, 8)) + paint(cell(text, width - 8));
  const isLow = plan?.some(({ used_percent }) => used_percent >= 90);
  const quota = [
    ...(spent[0] ? wrap(spent[0], width - 8).slice(0, 3) : []).map((text) => ({ text, paint: red })),
    ...(plan ? [{ text: quotaLine(plan, now), paint: isLow ? yellow : String }] : []),
  ];
  return [
    dim('Agents  ') + counts.filter(Boolean).join(', '),
    line('Queue', queueLine(snapshot)),
    ...quota.map(({ text, paint }, at) => line(at === 0 ? 'Quota' : '', text, paint)),
    ...(quota.length > 0 ? [] : [line('Quota', 'not known', dim)]),
  ];
}
