import { oneLine } from '../../common/text.ts';
import type { RunRecord } from '../../store/records.ts';
import { patchLines } from './changes.ts';
import { type Content, html } from './html.ts';
import { badge, counted, duration, excerpt, facts, output, type Tone } from './parts.ts';
import { type Entry, type EventOf, marksOf, type Step } from './timeline.ts';

const SUBJECT_CHARACTERS = 200;
/** A step's time is shown from here on. */
const SLOW_MS = 1000;

interface Row {
  label: string;
  subject: string;
  /** Words, as opposed to a command or a path. */
  isProse?: boolean;
  badges?: Content;
  /** Set for a row that stands out. */
  tone?: Tone | false;
  body: Content;
}

const textOf = (value: unknown) => (typeof value === 'string' ? value : JSON.stringify(value));

const prose = (text: string, room: number) => html`<div class="prose">${excerpt(text, room)}</div>`;

/** A call's arguments: the command as it is, and what it writes as a patch. */
function callOf({ input }: Step, room: number) {
  const { command, old_string, new_string, content, ...others } = input;
  const lines = (kind: 'added' | 'removed', sign: string, value: unknown) =>
    (value ? excerpt(textOf(value), room).replace(/\n$/, '').split('\n') : []).map((line) => ({
      kind,
      text: sign + line,
    }));
  const written = [
    ...lines('removed', '-', old_string),
    ...lines('added', '+', new_string),
    ...lines('added', '+', content),
  ];
  const named = Object.entries(others).flatMap(([name, value]) => (value === false ? [] : `${name}: ${textOf(value)}`));
  const text = [command === undefined ? [] : textOf(command), named].flat().join('\n');
  return html`${text && html`<pre>\n${excerpt(text, room)}</pre>`}${written.length > 0 && patchLines(written)}`;
}

const RULINGS = {
  allow: ['good', 'Allowed'],
  deny: ['bad', 'Denied'],
  escalate: ['doubt', 'Escalated'],
} as const;

function ruling({ decision, by, reason }: EventOf<'verdict'>, room: number) {
  const [tone, word] = RULINGS[decision];
  return html`<div><b class="${tone}">${word}</b> by ${by}${reason && `: ${excerpt(reason, room)}`}</div>`;
}

function stepRow(step: Step, run: RunRecord, room: number): Row {
  const { tool, input, said, verdicts, result } = step;
  const { denied, escalated, failed } = marksOf(step);
  const decision = verdicts.at(-1)?.decision;
  const isUnfinished = !result && !denied && !(tool === 'Network' && decision === 'allow');
  const pending = run.state !== 'working' ? 'unfinished' : decision === 'escalate' ? 'waiting' : 'running';
  const exitCode = /^Exit code (\d+)/.exec(result?.text ?? '')?.[1];
  const took = result ? result.at - (verdicts.at(-1) ?? step).at : 0;
  const subject = textOf(input.command ?? input.file_path ?? input.pattern ?? input.host ?? input);
  return {
    label: tool,
    subject: run.cwd && input.file_path ? subject.replace(`${run.cwd}/`, '') : subject,
    tone: denied || failed ? 'bad' : (escalated || isUnfinished) && 'doubt',
    badges: [
      took >= SLOW_MS && html`<span class="took">${duration(took)}</span>`,
      escalated && badge('doubt', 'escalated'),
      denied && badge('bad solid', 'denied'),
      failed && badge('bad', exitCode ? `exit ${exitCode}` : 'failed'),
      isUnfinished && badge('plain', pending),
    ],
    body: facts({
      Said: said && prose(said, room),
      Call: callOf(step, room),
      Verdict: verdicts.length > 0 && verdicts.map((verdict) => ruling(verdict, room)),
      // The result of a denied call only repeats the reason.
      Result: denied ? 'Not run.' : result && output(result.text, room),
    }),
  };
}

function rowOf(entry: Entry, run: RunRecord, room: number): Row {
  if (entry.type === 'step') return stepRow(entry, run, room);
  if (entry.type !== 'verification') {
    const label = entry.type === 'message' ? 'Agent' : entry.from === 'parent' ? 'Parent' : 'Server';
    return { label, subject: entry.text, isProse: true, body: prose(entry.text, room) };
  }
  const { command, passed, exitCode, baseline, originals } = entry;
  return {
    label: 'Check',
    subject: command,
    tone: !passed && !baseline && 'bad',
    badges: [
      baseline && badge('plain', 'before'),
      originals && badge('plain', 'original checks'),
      passed ? badge('good', 'passed') : badge('bad', `exit ${exitCode}`),
    ],
    body: facts({ Command: output(command, room), Result: output(entry.output, room) }),
  };
}

function clock(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, '0')}`;
}

/** A closed row for each entry, with each of its texts cut to `room` characters. */
export const stepRows = (run: RunRecord, entries: Entry[], room: number) =>
  html`<div class="rows">${entries.map((entry) => {
    const { label, subject, isProse, badges, tone, body } = rowOf(entry, run, room);
    const line = oneLine(subject, SUBJECT_CHARACTERS);
    return html`<details class="entry ${entry.type} ${tone && `marked ${tone}`}"><summary><time>${clock(entry.at - run.createdAt)}</time><b>${oneLine(label, 40)}</b>${
      isProse ? html`<span class="subject">${line}</span>` : html`<code class="subject">${line}</code>`
    }${badges}</summary><div class="body">${body}</div></details>\n`;
  })}</div>`;

/** Such as `104 calls, 2 denied, 1 failed`. */
export function stepCounts(entries: Entry[]): string {
  const marks = entries.flatMap((entry) => (entry.type === 'step' ? marksOf(entry) : []));
  const kinds = (['denied', 'escalated', 'failed'] as const).flatMap((kind) => {
    const { length } = marks.filter((mark) => mark[kind]);
    return length > 0 ? `${length} ${kind}` : [];
  });
  return [counted(marks.length, 'call'), ...kinds].join(', ');
}
