import { installAdvice, phaseOf } from '../../agents/reports/run-report.ts';
import { oneLine } from '../../common/text.ts';
import { errorOf, finishReasonOf, permissionOf } from '../../run/state.ts';
import type { Baseline, RunRecord, TestSummary, TranscriptEvent } from '../../store/records.ts';
import { readSummary } from '../../verify/summary.ts';
import { forCli } from '../render.ts';
import { type Content, html } from './html.ts';
import { badge, counted, excerpt, facts, output, type Tone, withCode } from './parts.ts';
import type { EventOf } from './timeline.ts';

const TEXT_CHARACTERS = 100_000;
/** A longer answer starts closed if there is a diff below it. */
const OPEN_ANSWER = 700;
const NAMED_TESTS = 3;

export interface RunStory {
  run: RunRecord;
  events: TranscriptEvent[];
}

const STATES: Record<RunRecord['state'], [tone: Tone, words: string]> = {
  completed: ['good', 'Completed'],
  completed_unverified: ['doubt', 'Not verified'],
  failed: ['bad', 'Failed'],
  cancelled: ['plain', 'Cancelled'],
  working: ['plain', 'Working'],
};

export const stateBadge = ({ state }: RunRecord) => badge(STATES[state][0], STATES[state][1].toLowerCase());

type Check = Baseline & { exitCode?: number; output?: string; originals?: boolean };

/** The record has the outcomes that were judged, and the transcript their output. Either may lack one. */
function checksOf({ run, events }: RunStory) {
  const logged = events.filter((event) => event.type === 'verification');
  const joined = (judged?: Check, event?: EventOf<'verification'>): Check | undefined => {
    const check = judged ? { ...event, ...judged, output: event?.output ?? judged.output } : event;
    return check && { ...check, tests: check.tests ?? readSummary(check.output ?? '') };
  };
  const latest = logged.findLast((event) => !event.baseline && !event.originals);
  const isBlamed = latest?.passed && run.verification?.passed === false && run.state !== 'working';
  return {
    before: joined(
      run.baseline,
      logged.findLast((event) => event.baseline && event.command === run.command),
    ),
    after: joined(
      run.state === 'working' ? undefined : run.verification,
      isBlamed ? logged.findLast((event) => event.originals) : latest,
    ),
  };
}

function testCounts({ passed, failed, skipped, failedNames }: TestSummary) {
  const more = failedNames.length - NAMED_TESTS;
  return html`<p class="counts"><span><b>${passed}</b> passed</span> <span class="${failed > 0 && 'bad'}"><b>${failed}</b> failed</span> ${
    skipped > 0 && html`<span class="doubt"><b>${skipped}</b> skipped</span>`
  }</p>${
    failedNames.length > 0 &&
    html`<ul>${failedNames.slice(0, NAMED_TESTS).map((name) => html`<li>${oneLine(name, 200)}</li>`)}${
      more > 0 && html`<li>and ${more} more</li>`
    }</ul>`
  }`;
}

function checkCard(title: string, check: Check | undefined, absence: string) {
  if (!check) return html`<div class="check"><h3>${title}</h3><p class="outcome quiet">${absence}</p></div>`;
  const { passed, exitCode, tests, originals } = check;
  return html`<div class="check"><h3>${title}${originals && ', with the original checks'}</h3>
<p class="outcome ${passed ? 'good' : 'bad'}">${passed ? 'Passed' : 'Failed'} ${!!exitCode && html`<small>exit ${exitCode}</small>`}</p>
${tests && testCounts(tests)}
${check.output && html`<details class="aside"><summary>Output</summary>${output(check.output, TEXT_CHARACTERS)}</details>`}</div>`;
}

function beforeAndAfter(story: RunStory) {
  const { command, state, number } = story.run;
  if (command === 'true') return false;
  const { before, after } = checksOf(story);
  const isWorking = state === 'working';
  return html`<p class="command"><span class="quiet">Verification</span> <code>${oneLine(command, 300)}</code></p>
<div class="checks">${checkCard(number > 1 ? `Before run ${number}` : 'Before', before, isWorking ? 'No result yet' : 'Not run')}${checkCard(
    isWorking && after ? 'So far' : 'After',
    after,
    isWorking ? 'No result yet' : 'Not run',
  )}</div>`;
}

/** Why the run has its state. */
function groundsOf(run: RunRecord): Content {
  if (run.state === 'working') {
    const { command, path, host, concern } = permissionOf(run) ?? {};
    if (concern)
      return html`A call waits for an answer: <code>${oneLine(String(command ?? path ?? host), 300)}</code>\n${String(concern)}`;
    return html`This page does not update.${run.activity && html` The latest call: <code>${run.activity}</code>`}`;
  }
  const error = errorOf(run);
  if (error) return withCode(forCli(error));
  if (run.state === 'cancelled') return 'It was stopped before it had finished.';
  if (run.state !== 'completed') return 'The verification did not pass.';
  if (run.command === 'true') return 'No command checked this work.';
  if (!run.baseline) return 'The verification passes.';
  return run.baseline.passed
    ? 'The verification passes, but it also did before, so it does not show that the task is done.'
    : 'The verification failed before the work, and passes now.';
}

/** A run's state and its grounds, the check before and after, and the agent's answer. */
export function verdictOf(story: RunStory, { isAboveDiff }: { isAboveDiff: boolean }) {
  const { run, events } = story;
  const [tone, words] = STATES[run.state];
  const repairs = run.repairs ? counted(run.repairs, 'repair round') : undefined;
  // The names that the tools and the docs use.
  const code = run.state === 'completed_unverified' ? run.state : (finishReasonOf(run) ?? phaseOf(run));
  const detail = [code, repairs].filter(Boolean).join(', ');
  // The record's result may be condensed.
  const answer = events.findLast((event) => event.type === 'end')?.text || run.result;
  const install = installAdvice(run.install);
  const notes = [...run.notes.map(forCli), ...(install ? [install] : [])];
  return html`<div class="verdict ${permissionOf(run) ? 'doubt' : tone}"><p class="state">${words} ${detail && html`<small>${detail}</small>`}</p>
<div class="prose">${groundsOf(run)}</div></div>
${beforeAndAfter(story)}
${facts({
  Conflicts: excerpt(run.conflicts?.join(', ') ?? '', 2000),
  'Checks changed': excerpt(run.checksChanged.join(', '), 2000),
  Blocked: run.blocked?.join(', '),
  Notes: notes.length > 0 && notes.map((note) => html`<div>${withCode(note)}</div>`),
})}
${
  answer &&
  html`<details class="aside answer" ${(!isAboveDiff || answer.length <= OPEN_ANSWER) && 'open'}><summary>The agent's answer</summary><div class="prose">${excerpt(answer, TEXT_CHARACTERS)}</div></details>`
}`;
}
