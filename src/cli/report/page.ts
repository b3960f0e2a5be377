import type { ChangeReport } from '../../agents/operations/changes.ts';
import { oneLine } from '../../common/text.ts';
import { sumUsage } from '../../relay/usage.ts';
import type { AgentRecord } from '../../store/records.ts';
import { usageLine } from '../render.ts';
import { changesSection } from './changes.ts';
import { html } from './html.ts';
import { duration, facts } from './parts.ts';
import { stepCounts, stepRows } from './steps.ts';
import { STYLE } from './style.ts';
import { type Entry, timelineOf } from './timeline.ts';
import { type RunStory, stateBadge, verdictOf } from './verdict.ts';

/** The rows share this many characters, within these bounds for one text. */
const ROOM = { shared: 4_000_000, least: 1000, most: 20_000 };

const timeOf = ({ run }: RunStory) => (run.state === 'working' ? Date.now() : run.activeAt) - run.createdAt;

/** What the parent asked for, without the line that leads each of its messages. */
function requestOf({ events }: RunStory): string {
  const text = events.find((event) => event.type === 'prompt')?.text ?? '';
  return oneLine(text.replace(/^(Task|Follow-up):\n/, ''), 200);
}

const runLink = (story: RunStory) =>
  html`<a href="#run-${story.run.number}"><b>Run ${story.run.number}</b><span class="subject">${requestOf(story)}</span>${stateBadge(story.run)}</a>`;

function stepsSection(timelines: { story: RunStory; entries: Entry[] }[]) {
  const all = timelines.flatMap(({ entries }) => entries);
  const room = Math.min(ROOM.most, Math.max(ROOM.least, Math.floor(ROOM.shared / all.length)));
  const heading = (story: RunStory) =>
    html`<h3 id="run-${story.run.number}">Run ${story.run.number} ${stateBadge(story.run)}
<small>${duration(timeOf(story))}, ${usageLine(story.run.usage)}</small></h3>
${
  story !== timelines.at(-1)?.story &&
  html`<details class="aside earlier"><summary>Its verdict</summary>${verdictOf(story, { isAboveDiff: false })}</details>`
}`;
  return html`<h2>Steps <small>${stepCounts(all)}</small>
<label><input type="checkbox" id="only-marked"> Only what stands out</label></h2>
${timelines.map(({ story, entries }) => [timelines.length > 1 && heading(story), stepRows(story.run, entries, room)])}`;
}

/** One page with no script and nothing to fetch. Its policy forbids both, in case any text ever escaped. */
export function reportPage(agent: AgentRecord, stories: RunStory[], diff?: ChangeReport): string {
  const title = agent.name ?? agent.title;
  const runs = stories.map(({ run }) => run);
  const latest = stories.at(-1);
  const timelines = stories.map((story) => ({ story, entries: timelineOf(story.events) }));
  const models = [...new Set(runs.flatMap((run) => Object.keys(run.usageByModel)))];
  const subtitle = [
    `Agent ${agent.id}`,
    agent.profile,
    ...models,
    duration(stories.reduce((sum, story) => sum + timeOf(story), 0)),
    usageLine(sumUsage(runs.map((run) => run.usage))),
  ];
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
${STYLE}
<header><h1>${title}</h1><p class="quiet">${subtitle.filter(Boolean).join(' · ')} · <a href="#steps">${stepCounts(timelines.flatMap(({ entries }) => entries))}</a></p></header>
<section id="verdict">${latest && verdictOf(latest, { isAboveDiff: Boolean(diff?.patch) })}
${stories.length > 1 && html`<nav class="rows">${stories.map(runLink)}</nav>`}</section>
<section id="changes">${diff && changesSection(diff, runs)}</section>
<section id="steps">${stepsSection(timelines)}</section>
<footer>${facts({
    Workspace: agent.workspace,
    Provider: agent.provider,
    Started: new Date(agent.createdAt).toLocaleString(),
    Written: new Date().toLocaleString(),
    'Uncut text': html`<code>gsa transcript --json ${agent.id}-${agent.runs}</code>`,
  })}</footer>
</html>
`.source;
}
