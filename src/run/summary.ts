import type { Child } from '../child/child.ts';
import { head } from '../common/text.ts';
import type { Lease } from '../relay/relay.ts';
import { estimateTokens } from '../relay/usage.ts';
import { Listener } from './listener.ts';
import { condensePrompt } from './prompts.ts';
import type { Run } from './run.ts';

export const CUT_NOTICE = '[cut: glm_transcript with raw: true has all of it]';

/** `text`, or as much of it as fits in `tokens`, with a notice. */
export function within(tokens: number, text: string): string {
  const share = tokens / estimateTokens(Buffer.byteLength(text));
  return share >= 1 ? text : `${head(text, Math.floor(text.length * share))} ${CUT_NOTICE}`;
}

/** Has the child shorten its answer. The work is done and judged, so whatever goes wrong only leaves the answer cut. */
export async function condense(run: Run, child: Child, lease: Lease, tokens: number): Promise<void> {
  const prompt = condensePrompt(tokens);
  run.emit({ type: 'phase', phase: 'distilling' });
  run.log({ type: 'prompt', from: 'server', text: prompt });
  lease.textOnly();
  const noTools = async () => ({ allow: false as const, reason: 'Reply with the summary alone, without tools.' });
  const { kind, text } = await child.turn(prompt, new Listener(run, { decide: noTools }));
  if (kind !== 'answer' || !text.trim()) return;
  run.emit({ type: 'answered', result: within(tokens, run.clean(text)) });
  run.note('The result is condensed. glm_transcript with raw: true has all of it.');
}
