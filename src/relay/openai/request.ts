import { type Block, blocksOf, type Content, type JsonSchema, type MessagesRequest } from '../messages.ts';

type Part = { type: 'text'; text: string } | { type: 'image_url'; image_url: { url: string } };

interface ChatMessage {
  role: string;
  content: string | Part[];
  reasoning_content?: string;
  tool_calls?: object[];
  tool_call_id?: string;
}

/** Meant for Anthropic's billing. It varies between sessions, which would also defeat a prefix cache. */
const BILLING_LINE = 'x-anthropic-billing-header:';

function partsOf(blocks: Block[]): Part[] {
  return blocks.flatMap(({ type, text, source }): Part[] => {
    if (type === 'text') return text && !text.startsWith(BILLING_LINE) ? [{ type, text }] : [];
    if (type === 'image' && source) {
      const url = source.url ?? `data:${source.media_type};base64,${source.data}`;
      return [{ type: 'image_url', image_url: { url } }];
    }
    if (type !== 'image' && type !== 'document') return [];
    const plain = source?.type === 'text' && source.data;
    return [{ type: 'text', text: plain || `[The ${type} is left out: this model cannot read it.]` }];
  });
}

const textOf = (parts: Part[]) => parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n\n');
const picturesOf = (parts: Part[]) => parts.filter((part) => part.type === 'image_url');

/** Reasoning goes back on tool turns alone. A server that `needsReasoning` gets the field even where there was none. */
function assistantMessage(blocks: Block[], needsReasoning: boolean): ChatMessage[] {
  const content = textOf(partsOf(blocks));
  const tool_calls = blocks
    .filter((block) => block.type === 'tool_use')
    .map(({ id, name, input }) => ({
      id,
      type: 'function',
      function: { name, arguments: JSON.stringify(input ?? {}) },
    }));
  if (tool_calls.length === 0) return [{ role: 'assistant', content: content || '(no text)' }];
  const reasoning = blocks.map((block) => block.thinking ?? '').join('');
  return [
    { role: 'assistant', content, reasoning_content: reasoning || (needsReasoning ? ' ' : undefined), tool_calls },
  ];
}

/** Results must directly follow their calls and hold only text, so their images move to the message after them. */
function userMessages(blocks: Block[]): ChatMessage[] {
  const messages: ChatMessage[] = [];
  const rest: Part[] = [];
  for (const block of blocks) {
    if (block.type !== 'tool_result') {
      rest.push(...partsOf([block]));
      continue;
    }
    const parts = partsOf(blocksOf(block.content));
    const text = textOf(parts) || (picturesOf(parts).length > 0 ? 'The image follows.' : '(no output)');
    messages.push({ role: 'tool', tool_call_id: block.tool_use_id, content: block.is_error ? `Error: ${text}` : text });
    rest.push(...picturesOf(parts));
  }
  if (rest.length > 0) messages.push({ role: 'user', content: picturesOf(rest).length > 0 ? rest : textOf(rest) });
  return messages;
}

function systemMessage(system: Content | undefined): ChatMessage[] {
  const content = textOf(partsOf(blocksOf(system)));
  return content ? [{ role: 'system', content }] : [];
}

/** Keeps the keywords that every server takes. The child checks each call against the full schema anyway. */
function plainSchema(schema: unknown): JsonSchema {
  const { type, description, enum: values, required, properties, items, anyOf } = Object(schema) as JsonSchema;
  const entries = properties && Object.entries(properties).map(([name, inner]) => [name, plainSchema(inner)]);
  return {
    type,
    description,
    enum: values,
    required,
    properties: entries && Object.fromEntries(entries),
    items: items === undefined ? undefined : plainSchema(items),
    anyOf: Array.isArray(anyOf) ? anyOf.map(plainSchema) : undefined,
  };
}

function toolFields({ tools = [], tool_choice: choice }: MessagesRequest) {
  if (tools.length === 0) return {};
  const named = { type: 'function', function: { name: choice?.name } };
  return {
    tools: tools.map(({ name, description, input_schema }) => ({
      type: 'function',
      function: { name, description, parameters: plainSchema(input_schema ?? { type: 'object' }) },
    })),
    tool_choice: choice && { any: 'required', none: 'none', tool: named }[choice.type],
  };
}

/** An Anthropic Messages request as a chat completion request, apart from the model and the output limit. */
export function chatRequest(request: MessagesRequest, needsReasoning: boolean) {
  return {
    messages: [
      ...systemMessage(request.system),
      ...request.messages.flatMap(({ role, content }) =>
        role === 'assistant' ? assistantMessage(blocksOf(content), needsReasoning) : userMessages(blocksOf(content)),
      ),
    ],
    ...toolFields(request),
    temperature: request.temperature,
    top_p: request.top_p,
    stop: request.stop_sequences,
    stream: Boolean(request.stream),
  };
}
