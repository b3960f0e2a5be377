// The text of the two pages that scroll: a request, and an agent.
import { bold, dim, red, yellow } from 'yoctocolors';
import type { Agents } from '../../agents/index.ts';
import type { Entry } from '../../agents/overview.ts';
import { messageOf } from '../../common/errors.ts';
import { oneLine } from '../../common/text.ts';
import { describeCall } from '../../run/listener.ts';
import type { TranscriptEvent } from '../../store/records.ts';
import { renderRun } from '../render.ts';
import { factsOf, type Request, subjectOf } from '../request.ts';
import { cell, wrap, wrapVerbatim } from './cells.ts';

const LATEST_EVENTS = 600;
const LABEL = 8;

const labelled = (label: string, text: string, width: number) =>
  wrap(text, width - LABEL).map((line, at) => dim(cell(at === 0 ? label : '', LABEL)) + line);

/** A wrapped line that keeps its indent, which sets the model's words apart in a report. */
function hanging(line: string, width: number): string[] {
  const margin = ' '.repeat(Math.min(line.length - line.trimStart().length, width / 2));
  return wrap(line, width - margin.length).map((part) => margin + part);
}

/** All of it. A bar marks each line of the call, so that none passes for ours. */
export function requestLines(request: Request, { agent }: Entry, width: number): string[] {
  return [
    ...wrapVerbatim(subjectOf(request), width - 2).map((line) => yellow('│ ') + bold(line)),
    '',
    ...factsOf(request).flatMap(([label, text]) => labelled(label, text, width)),
    ...labelled('task', agent.title, width),
  ];
}

/** A line for each call, the latest first. */
function callLines(events: TranscriptEvent[], width: number): string[] {
  const marks = new Map<string, string>();
  for (const event of events) {
    if (event.type === 'verdict' && event.decision === 'deny') marks.set(event.id, red('denied '));
    if (event.type === 'result' && !marks.has(event.id))
      marks.set(event.id, event.failed ? red('failed ') : dim('ok     '));
  }
  const clock = (at: number) => (width < 50 ? '' : `${new Date(at).toTimeString().slice(0, 8)}  `);
  return events
    .filter((event) => event.type === 'call')
    .reverse()
    .map((call) => {
      const text = cell(oneLine(describeCall(call), width), width - clock(call.at).length - 7);
      return dim(clock(call.at)) + (marks.get(call.id) ?? '       ') + text;
    });
}

/** The report as it stands, and the latest calls. */
export function agentLines(agents: Agents, { agent, run }: Entry, width: number): string[] {
  try {
    const calls = callLines(agents.store.transcript(run).slice(-LATEST_EVENTS), width);
    const report = renderRun({ ...agents.reportRun(run), workspace: undefined, next: undefined });
    return [
      ...labelled('task', agent.title, width),
      ...labelled('folder', agent.workspace, width),
      '',
      ...(run.state === 'working'
        ? wrap(agents.progressLine([run]), width)
        : report.split('\n').flatMap((line) => hanging(line, width))),
      ...(calls.length > 0 ? ['', dim('Calls, the latest first'), ...calls] : []),
    ];
  } catch (error) {
    return wrap(messageOf(error), width);
  }
}
