// What a whole reply means, whichever protocol brought it.
import { childId } from './call-ids.ts';
import { Fault } from './faults.ts';
import { argumentsOf, readMarkup } from './markup.ts';
import { type Block, blocksOf, type MessagesRequest, reasoningBlock } from './messages.ts';
import type { Ending } from './protocol.ts';

export interface Reply {
  content: Block[];
  stop_reason: 'end_turn' | 'tool_use' | 'stop_sequence' | 'max_tokens';
  stop_sequence: string | null;
}

const WHOLE = /^(end_turn|stop|stop_sequence|tool_use|tool_calls?|function_call|eos|eos_token|)$/;
const AT_LIMIT = /^(max_tokens|length)$/;
const FILTERED = /^(sensitive|content_filter|refusal)$/;

function checkFinish(reason: string): void {
  if (WHOLE.test(reason) || AT_LIMIT.test(reason)) return;
  const said = `the reply ended with ${reason}`;
  // Given this stop reason, the child would ask again without compacting.
  if (/^(model_context_window_exceeded|model_length)$/.test(reason)) throw new Fault('overflow', said);
  throw FILTERED.test(reason)
    ? new Fault('filtered', said, { mostRetries: 1 })
    : new Fault('transient', said, { mostRetries: 5 });
}

const isCall = (block: Block) => block.type === 'tool_use';

/** Turns the calls that a model wrote as text into blocks. Other text is left alone, unless it is `raw`. */
function withoutMarkup(blocks: Block[], request: MessagesRequest, { raw }: Ending, cut: boolean): Block[] {
  const hasCalls = blocks.some(isCall);
  return blocks.flatMap((block) => {
    if (block.type !== 'text') return block;
    const { text, thought, calls, garbled } = readMarkup(block.text ?? '', request.tools ?? []);
    if (garbled && !hasCalls && !cut)
      throw new Fault('transient', 'a tool call came as broken text', { mostRetries: 5 });
    if (!raw && calls.length === 0) return block;
    // A call that is given both ways must not run twice, nor one that the output limit may have cut off at all.
    const runnable = hasCalls ? [] : calls.slice(0, cut ? -1 : undefined);
    return [
      ...(raw && thought ? [reasoningBlock(thought)] : []),
      ...(text ? [{ ...block, text }] : []),
      ...runnable.map((call) => ({ type: 'tool_use', ...call })),
    ];
  });
}

/**
 * The reply as the child should have it. Throws a `Fault` if it is not fit to be acted on.
 * `usedIds` holds the run's call ids, which compaction may have taken out of the request.
 */
export function finishReply(
  blocks: Block[],
  ending: Ending,
  request: MessagesRequest,
  run: { usedIds: Set<string>; toolsAllowed: boolean },
): Reply {
  const reason = ending.reason.toLowerCase();
  checkFinish(reason);
  const cut = AT_LIMIT.test(reason);

  for (const { role, content } of request.messages) {
    if (role === 'assistant') for (const { id } of blocksOf(content)) if (id) run.usedIds.add(id);
  }
  const all = withoutMarkup(blocks, request, ending, cut);
  const content = all
    .filter((block) => !isCall(block) || (run.toolsAllowed && !(cut && block.input === undefined)))
    .map((block) => {
      if (!isCall(block)) return block;
      // Two calls of one reply cannot go back under one id, or their results could not be told apart.
      const isFirst = all.find((other) => isCall(other) && other.id === block.id) === block;
      return { ...block, id: childId(isFirst ? block.id : undefined, run.usedIds), input: argumentsOf(block.input) };
    });

  // Servers get the stop reason wrong in both directions, so it follows from the content.
  const otherwise = content.some(isCall) ? 'tool_use' : reason === 'stop_sequence' ? reason : 'end_turn';
  return { content, stop_reason: cut ? 'max_tokens' : otherwise, stop_sequence: ending.sequence ?? null };
}
