import { head } from '../common/text.ts';
import type { Fault } from './faults.ts';
import { allBlocks, isPicture, isThinking, resultText } from './history.ts';
import { blocksOf, type MessagesRequest } from './messages.ts';

/** How a request must differ from the child's for one model to take it. */
export interface Quirks {
  outputLimit?: number;
  outputField?: 'max_completion_tokens';
  noStreamOptions?: boolean;
  noEffort?: boolean;
  /** Unset, a tool turn's reasoning goes back if it had any. */
  reasoning?: 'never' | 'always';
  plainIds?: boolean;
  alternate?: boolean;
  /** Its whole replies have no finish reason. */
  omitsFinish?: boolean;
  /** For one run, since the fault may lie with one picture. */
  noPictures?: boolean;
  /** For one run: the characters to keep of a tool result, by the child's id. */
  trims?: Map<string, number>;
  /** For one request: the output that fits beside its prompt. */
  room?: number;
}

export const NO_FINISH_REASON = 'no_finish_reason';

/** Less room than this is no use for writing code. */
const LEAST_OUTPUT = 1024;
const SHORTEST_TRIM = 2000;

interface Sent {
  request: MessagesRequest;
  quirks: Quirks;
  maxTokens: number;
}

/**
 * The output that would fit, when a server refuses a prompt and an output limit that together exceed its window.
 * Compacting would not help a small window, where the limit alone can be too much.
 */
function roomForOutput(message: string, asked: number): number | undefined {
  const window = /(?:maximum context length (?:is|of)|\d \+ \d+ >) (\d+)/.exec(message)?.[1];
  const prompt = /(\d+) (?:in the messages|input tokens|tokens from the input|of text input|\+ \d+ >)/.exec(
    message,
  )?.[1];
  // Some servers stop counting at the first token too many, so the prompt may be longer than they say.
  const atLeast = /at least \d+ input tokens/.test(message);
  const room = atLeast ? Math.floor(asked / 2) : Number(window) - Number(prompt);
  return room >= LEAST_OUTPUT && room < asked ? room : undefined;
}

/** Halves the longest tool result, if that one or the newest together are a third of the conversation. */
function shorterResults({ request, quirks }: Sent): Quirks['trims'] {
  const newest = new Set(blocksOf(request.messages.findLast(({ role }) => role === 'user')?.content));
  const results = allBlocks(request)
    .filter((block) => block.type === 'tool_result')
    .map((block) => {
      const [id, whole] = [block.tool_use_id ?? '', resultText(block).length];
      return { id, whole, kept: quirks.trims?.get(id) ?? whole, isNew: newest.has(block) };
    });
  const newSize = results.reduce((sum, { whole, isNew }) => sum + (isNew ? whole : 0), 0);
  const huge = JSON.stringify(request.messages).length / 3;
  const long = results.filter(
    ({ whole, kept, isNew }) => kept >= 2 * SHORTEST_TRIM && (isNew ? newSize : whole) >= huge,
  );
  const limit = Math.floor(Math.max(...long.map(({ kept }) => kept)) / 2);
  const cuts = long.filter(({ kept }) => kept > limit).map(({ id }) => [id, limit] as const);
  return cuts.length > 0 ? new Map([...(quirks.trims ?? []), ...cuts]) : undefined;
}

function lowerLimit(message: string, asked: number): number {
  const limits = (message.match(/(?<![\w-])\d{3,6}(?![\w-])/g) ?? []).map(Number);
  return Math.max(0, ...limits.filter((limit) => limit >= 512 && limit < asked)) || Math.floor(asked / 2);
}

/** What might get a refused request through, the likeliest first. */
export function* remedies(fault: Fault, sent: Sent): Generator<Quirks> {
  const { kind, facts } = fault;
  const { status = 0, code } = facts;
  const message = head(fault.message, 1000);
  const blocks = allBlocks(sent.request);
  const hasPictures = blocks.some(isPicture);

  if (code === NO_FINISH_REASON) yield { omitsFinish: true };
  if (kind === 'overflow') {
    const room = roomForOutput(message, sent.maxTokens);
    if (room) yield { room };
    const trims = shorterResults(sent);
    if (trims) yield { trims };
    if (hasPictures && status === 413) yield { noPictures: true };
  }
  // A chat template that fails gives a 500, and OpenRouter answers a picture with 404.
  const isRefusal = kind === 'rejected' && status >= 400;
  if (!isRefusal && !(kind === 'transient' && status === 500) && !(kind === 'model' && status === 404)) return;
  if (hasPictures && /image|multi-?modal|\bvision/i.test(message)) yield { noPictures: true };
  if (kind === 'model') return;

  if (/stream_options|include_usage/.test(message)) yield { noStreamOptions: true };
  if (/reasoning.effort/i.test(message)) yield { noEffort: true };
  if (/use '?max_completion_tokens/i.test(message)) yield { outputField: 'max_completion_tokens' };
  if (/max_(completion_|new_)?tokens/.test(message) && sent.maxTokens > LEAST_OUTPUT) {
    yield { outputLimit: lowerLimit(message, sent.maxTokens) };
  }
  if (/alternat|role '?user'? after role '?tool/i.test(message)) yield { alternate: true };
  if (/tool.?(call|use)s?\W{0,3}(\d\W{1,2})?_?ids?\b/i.test(message)) yield { plainIds: true };
  const namesReasoning = /reasoning_content|\breasoning\b(?!.effort)/.test(message);
  if (namesReasoning && /\bback\b|missing|required/i.test(message)) yield { reasoning: 'always' };
  else if (namesReasoning) yield { reasoning: 'never' };

  // Many refusals, Z.ai's among them, do not say what they object to.
  if (isRefusal && hasPictures) yield { noPictures: true };
  if (isRefusal && !namesReasoning && blocks.some(isThinking)) yield { reasoning: 'never' };
}
