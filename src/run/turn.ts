import { filesOf } from '../changes/edits.ts';
import type { Recorded, Recorder } from '../changes/recorder.ts';
import type { Child, TurnEnd } from '../child/child.ts';
import type { ToolCall } from '../child/protocol.ts';
import { onlyReads } from '../child/tools.ts';
import { head } from '../common/text.ts';
import type { Lease } from '../relay/relay.ts';
import { isUnfinished } from './answers.ts';
import { Halt } from './halt.ts';
import { Listener } from './listener.ts';
import type { Gate } from './permissions/gate.ts';
import type { Run } from './run.ts';
import type { Site } from './site/site.ts';
import { within } from './summary.ts';

export interface TurnParts {
  site: Site;
  child: Child;
  /** By call id: what the relay adds to that call's result. */
  notices: Map<string, string>;
  lease: Lease;
  gate: Gate;
  recorder: Recorder;
  summaryTokens: number;
  /** Resolves when the files are ready for a turn. It runs while the model thinks, and never rejects. */
  begin(): Promise<unknown>;
  /** Awaited before each call. What it gives reaches the model with that call's result, and so costs no turn. */
  beforeCall(call: ToolCall): Promise<string[]>;
  serve(call: ToolCall): Promise<string>;
}

export interface TurnResult {
  text: string;
  changedFiles: boolean;
  /** Whether it ran a tool or took a message, either of which can change what the check finds. */
  acted: boolean;
}

function haltAfter(run: Run, { failure }: Lease, { kind, text }: TurnEnd): Halt | undefined {
  if (run.signal.aborted) return run.signal.reason;
  if (failure) return new Halt(failure.reason, failure.message);
  if (kind === 'answer') return undefined;
  return new Halt(kind === 'crash' ? 'crashed' : 'provider', head(run.clean(text), 1000));
}

export const changedEvent = ({ changes, large }: Pick<Recorded, 'changes' | 'large'>) => ({
  type: 'changed' as const,
  files: filesOf({ ...changes, edits: [...changes.edits, ...large.map((path) => ({ path }))] }),
});

/** One message to the child, up to its answer. It ends what the child started, and records what that changed. */
export async function takeTurn(run: Run, parts: TurnParts, prompt: string, messageId?: string): Promise<TurnResult> {
  const { site, child, notices, lease, gate, recorder } = parts;
  const fail = (error: unknown) => run.halt(Halt.from(error));
  if (run.signal.aborted) await parts.begin().then(() => recorder.endTurn());
  run.signal.throwIfAborted();
  const tell = (id: string, text: string) =>
    notices.set(id, [notices.get(id) ?? [], run.clean(text)].flat().join('\n\n'));
  const listener = new Listener(run, {
    tell,
    async decide(call) {
      await begun;
      for (const notice of await parts.beforeCall(call)) tell(call.id, notice);
      run.signal.throwIfAborted();
      const permission = await gate(call);
      if (!permission.allow || onlyReads(call.tool)) return permission;
      await site.clearWay({ command: String(call.input.command ?? '') });
      await recorder.beforeCall?.(call.id).catch(fail);
      run.signal.throwIfAborted();
      return permission;
    },
    afterCall(id, output) {
      const text = notices.get(id);
      if (text) run.log({ type: 'prompt', from: 'server', text });
      void site.clearWay({ output });
      recorder.afterCall?.(id).catch(fail);
    },
  });
  let steered = false;
  const before = JSON.stringify(recorder.recorded.changes);
  const served: Promise<unknown>[] = [];
  const serve = (call: ToolCall) => {
    const result = parts.serve(call);
    served.push(Promise.allSettled([result]));
    return result;
  };
  const answered = child.turn(prompt, Object.assign(listener, { serve }), messageId);
  run.deliver = (text) => {
    steered = true;
    return child.steer(site.localise(text));
  };
  const begun = parts.begin();
  run.turnBegun = begun;

  const end = await answered;
  run.deliver = undefined;
  const halt = haltAfter(run, lease, end);
  if (halt) run.halt(halt);
  const text = site.delocalise(run.clean((halt ? listener.lastMessage : end.text) ?? ''));
  if (run.account && !isUnfinished(text)) run.answer = `${run.account}\n\nAfter a repair: ${text}`;
  else if (text.trim() && !run.account) run.answer = text;
  run.emit({ type: 'answered', result: within(parts.summaryTokens, run.answer) });

  await Promise.all([child.endCommands(), begun, site.clearWay({}), ...served]);
  await recorder.endTurn();
  run.emit(changedEvent(recorder.recorded));
  run.signal.throwIfAborted();
  return {
    text,
    changedFiles: JSON.stringify(recorder.recorded.changes) !== before,
    acted: listener.usedTools || steered,
  };
}
