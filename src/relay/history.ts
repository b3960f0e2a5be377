// Changes to a conversation that suit it to a server, on either protocol.
import { head, tail } from '../common/text.ts';
import { plainId, providerId } from './call-ids.ts';
import { type Block, blocksOf, isReasoning, type MessagesRequest } from './messages.ts';
import type { Quirks } from './quirks.ts';

type Message = MessagesRequest['messages'][number];

const isResult = (block: Block) => block.type === 'tool_result';

export const isPicture = ({ type, source }: Block): boolean =>
  type === 'image' || (type === 'document' && source?.type !== 'text');

export const isThinking = ({ type }: Block): boolean => type === 'thinking' || type === 'redacted_thinking';

export const resultText = ({ content }: Block): string =>
  blocksOf(content)
    .flatMap((block) => block.text ?? [])
    .join('\n');

/** Every block of the conversation, those inside tool results included. */
export const allBlocks = ({ messages }: MessagesRequest): Block[] =>
  messages
    .flatMap(({ content }) => blocksOf(content))
    .flatMap((block) => [block, ...(isResult(block) ? blocksOf(block.content) : [])]);

/** Like `map`, but gives the same list if no item changed, so that an untouched request keeps its bytes. */
function mapSame<Item>(items: Item[], change: (item: Item) => Item | undefined): Item[] {
  const changed = items.map(change);
  return changed.every((item, at) => item === items[at]) ? items : changed.filter((item) => item !== undefined);
}

const withField = <Owner, Key extends keyof Owner>(owner: Owner, key: Key, value: Owner[Key]): Owner =>
  owner[key] === value ? owner : { ...owner, [key]: value };

/** Adds each notice to the result of its call. Sent as a message, it would pass for the user's and end a line of thought. */
export function withNotices(request: MessagesRequest, notices: ReadonlyMap<string, string>): MessagesRequest {
  const told = (block: Block): Block => {
    const notice = isResult(block) && notices.get(block.tool_use_id ?? '');
    if (!notice) return block;
    const { content = '' } = block;
    const text = `<system-reminder>\n${notice}\n</system-reminder>`;
    return {
      ...block,
      content: Array.isArray(content) ? [...content, { type: 'text', text }] : `${content}\n\n${text}`,
    };
  };
  const inMessage = (message: Message) =>
    Array.isArray(message.content) ? withField(message, 'content', mapSame(message.content, told)) : message;
  return withField(request, 'messages', mapSame(request.messages, inMessage));
}

const withoutPicture = (block: Block): Block =>
  isPicture(block) ? { type: 'text', text: `[The ${block.type} is left out: this model cannot read it.]` } : block;

function trimmed(result: Block, limit: number): Block {
  const text = resultText(result);
  const notice = `[${text.length - limit} characters are left out here, to fit the model's window. Ask for a smaller part.]`;
  return {
    ...result,
    content: [head(text, Math.ceil(limit / 2)), notice, tail(text, Math.ceil(limit / 2))].join('\n'),
  };
}

function adaptBlock(block: Block, role: string, quirks: Quirks, takesReasoning: boolean): Block | undefined {
  const idOf = quirks.plainIds ? plainId : providerId;
  if (isThinking(block))
    return quirks.reasoning !== 'never' && isReasoning(block) === takesReasoning ? block : undefined;
  if (block.type === 'tool_use') return withField(block, 'id', idOf(block.id ?? ''));
  // A result in the model's own message belongs to a tool that the provider ran.
  if (!isResult(block) || role === 'assistant') return quirks.noPictures ? withoutPicture(block) : block;

  const id = block.tool_use_id ?? '';
  const limit = quirks.trims?.get(id);
  const result = withField(limit ? trimmed(block, limit) : block, 'tool_use_id', idOf(id));
  if (!quirks.noPictures || !Array.isArray(result.content)) return result;
  return withField(result, 'content', mapSame(result.content, withoutPicture));
}

/** Joins neighbours of one role, and has the model speak between tool results and whatever the user adds to them. */
function alternating(messages: Message[]): Message[] {
  const joined: { role: string; content: Block[] }[] = [];
  for (const message of messages) {
    const role = message.role === 'assistant' ? 'assistant' : 'user';
    if (joined.at(-1)?.role !== role) joined.push({ role, content: [] });
    joined.at(-1)?.content.push(...blocksOf(message.content));
  }
  return joined.flatMap(({ role, content }) => {
    const results = role === 'user' ? content.filter(isResult) : [];
    const pictures = results.flatMap((result) => blocksOf(result.content).filter(isPicture));
    const rest = [...pictures, ...content.filter((block) => !isResult(block))];
    if (results.length === 0 || rest.length === 0) return { role, content };
    return [
      { role, content: results.map((result) => ({ ...result, content: resultText(result) || 'The image follows.' })) },
      { role: 'assistant', content: 'I have the results.' },
      { role, content: rest },
    ];
  });
}

/**
 * The request as a server with these quirks should have it: the same object if nothing needs changing.
 * Thinking goes back only to the kind of server that wrote it, and `takesReasoning` says that this is a chat server.
 */
export function adaptHistory(request: MessagesRequest, quirks: Quirks, takesReasoning: boolean): MessagesRequest {
  const messages = mapSame(request.messages, (message) => {
    if (typeof message.content === 'string') return message;
    const content = mapSame(message.content, (block) => adaptBlock(block, message.role, quirks, takesReasoning));
    return withField(message, 'content', content.length > 0 ? content : '(no text)');
  });
  return withField(request, 'messages', quirks.alternate ? alternating(messages) : messages);
}
