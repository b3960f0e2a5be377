import type { TranscriptEvent } from '../../store/records.ts';

export type EventOf<Type> = Extract<TranscriptEvent, { type: Type }>;

/** One tool call, with all that the transcript has on it. */
export interface Step {
  type: 'step';
  at: number;
  tool: string;
  input: Record<string, unknown>;
  /** What the model said just before it. */
  said?: string;
  verdicts: EventOf<'verdict'>[];
  result?: EventOf<'result'>;
}

export type Entry = Step | EventOf<'prompt' | 'message' | 'verification'>;

/** A transcript with each call's events joined. Those of several calls can arrive in any order. */
export function timelineOf(events: TranscriptEvent[]): Entry[] {
  const entries: Entry[] = [];
  const steps = new Map<string, Step>();
  const begin = (id: string, facts: Omit<Step, 'type' | 'verdicts'>) => {
    const step: Step = { type: 'step', verdicts: [], ...facts };
    steps.set(id, step);
    entries.push(step);
    return step;
  };
  // A connection has verdicts and no call. So has a call whose line was damaged.
  const stepFor = ({ id, at }: EventOf<'verdict' | 'result'>) => {
    const host = /^connect (.+)/.exec(id)?.[1];
    return steps.get(id) ?? begin(id, { at, tool: host ? 'Network' : 'Unknown', input: host ? { host } : {} });
  };

  for (const event of events) {
    if (event.type === 'call') {
      const last = entries.at(-1);
      const said = last?.type === 'message' ? last.text : undefined;
      if (said !== undefined) entries.pop();
      begin(event.id, { at: event.at, tool: event.tool, input: event.input, said });
    } else if (event.type === 'verdict') stepFor(event).verdicts.push(event);
    else if (event.type === 'result') stepFor(event).result = event;
    else if (event.type !== 'end' && !(event.type === 'verification' && event.command === 'true')) entries.push(event);
  }
  return entries;
}

/** What sets a step apart. An escalated one may also be denied, or fail. */
export function marksOf({ verdicts, result }: Step) {
  const denied = verdicts.at(-1)?.decision === 'deny';
  const escalated = verdicts.some(({ decision }) => decision === 'escalate');
  return { denied, escalated, failed: !denied && result?.failed === true };
}
