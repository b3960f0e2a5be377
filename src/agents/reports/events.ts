import { head, tail } from '../../common/text.ts';
import type { TranscriptEvent } from '../../store/records.ts';

export type EventReport = ReturnType<typeof eventReport>;

/** An event for a reader, with each text cut to `room` characters. */
export function eventReport(event: TranscriptEvent, room: number) {
  const { type } = event;
  switch (type) {
    case 'prompt':
      return { type, from: event.from, text: head(event.text, room) };
    case 'message':
      return { type, text: head(event.text, room) };
    case 'call': {
      const { description: _, ...input } = event.input;
      const cut = (value: unknown) =>
        typeof value === 'object'
          ? head(JSON.stringify(value), room)
          : typeof value === 'string'
            ? head(value, room)
            : value;
      return {
        type,
        tool: event.tool,
        input: Object.fromEntries(
          Object.entries(input)
            .slice(0, 6)
            .map(([name, value]) => [name, cut(value)]),
        ),
      };
    }
    case 'verdict':
      return { type, decision: event.decision, by: event.by, reason: event.reason && head(event.reason, room) };
    case 'result':
      return { type, failed: event.failed || undefined, text: head(event.text, room) };
    case 'verification':
      return {
        type,
        command: head(event.command, room),
        with_original_checks: event.originals || undefined,
        before_the_work: event.baseline,
        exit_code: event.exitCode,
        text: tail(event.output, room),
      };
    case 'end':
      return { type, state: event.state, text: event.error };
  }
}
