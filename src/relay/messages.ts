/** The parts of the Anthropic Messages format that the relay reads. Other fields pass through untouched. */

export interface Block {
  type: string;
  text?: string;
  thinking?: string;
  signature?: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
  is_error?: boolean;
  content?: Content;
  source?: { type: string; media_type?: string; data?: string; url?: string };
}

export type Content = string | Block[];

export interface Delta {
  type: string;
  text?: string;
  thinking?: string;
  signature?: string;
  partial_json?: string;
}

export interface JsonSchema {
  type?: string | string[];
  properties?: Record<string, JsonSchema>;
  [keyword: string]: unknown;
}

export interface Tool {
  name: string;
  description?: string;
  input_schema?: JsonSchema;
}

export interface MessagesRequest {
  model: string;
  messages: { role: string; content: Content }[];
  system?: Content;
  tools?: Tool[];
  tool_choice?: { type: string; name?: string };
  max_tokens?: number;
  temperature?: number;
  top_p?: number;
  stop_sequences?: string[];
  stream?: boolean;
}

export const blocksOf = (content: Content = []): Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;

/** Signs the thinking blocks that the relay makes of a chat server's reasoning. The child keeps them and sends them back. */
const REASONING_MARK = 'gsa-reasoning';

export const reasoningBlock = (thinking: string): Block => ({ type: 'thinking', thinking, signature: REASONING_MARK });

export const isReasoning = (block: Block): boolean => block.signature === REASONING_MARK;

/** The name that the provider knows. `[1m]` only tells Claude Code how large the window is. */
export const upstreamName = (model: string): string => model.trim().replace(/\[1m\]$/i, '');
