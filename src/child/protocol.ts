import * as z from 'zod';
import { tryJson } from '../common/text.ts';

export interface ToolCall {
  id: string;
  tool: string;
  input: Record<string, unknown>;
}

/** What a child says, reduced to what the server acts on. */
export type ChildEvent =
  /** It has answered `initialize`. */
  | { type: 'ready' }
  | { type: 'message'; text: string }
  /** The model asked for a tool. Nothing has run yet. */
  | ({ type: 'call' } & ToolCall)
  /** It waits for an answer to `requestId`. Without `call`, the request is of a kind that we do not serve. */
  | { type: 'request'; requestId: string; call?: ToolCall }
  | { type: 'result'; id: string; text: string; failed: boolean }
  /** The turn is over. `answered` lists the messages that it covered. */
  | { type: 'end'; text: string; failed: boolean; answered?: string[] };

const input = z.record(z.string(), z.unknown());
const textBlock = z.object({ type: z.literal('text'), text: z.string() });
const resultText = z.union([
  z.string(),
  z
    .array(textBlock.catch({ type: 'text', text: '[not text]' }))
    .transform((blocks) => blocks.map((b) => b.text).join('\n')),
]);

const block = z.discriminatedUnion('type', [
  textBlock,
  z.object({ type: z.literal('tool_use'), id: z.string(), name: z.string(), input }),
  z.object({
    type: z.literal('tool_result'),
    tool_use_id: z.string(),
    content: resultText.catch(''),
    is_error: z.boolean().optional(),
  }),
]);

const line = z.discriminatedUnion('type', [
  z.object({ type: z.literal('control_response') }),
  z.object({
    type: z.literal('control_request'),
    request_id: z.string(),
    request: z
      .object({ subtype: z.literal('can_use_tool'), tool_name: z.string(), input, tool_use_id: z.string() })
      .optional()
      .catch(undefined),
  }),
  z.object({
    type: z.enum(['assistant', 'user']),
    message: z.object({ model: z.string().optional(), content: z.array(block.optional().catch(undefined)) }),
  }),
  z.object({
    type: z.literal('result'),
    subtype: z.string(),
    is_error: z.boolean().optional(),
    result: z.string().nullish(),
    errors: z.array(z.string()).optional().catch(undefined),
    user_message_uuids: z.array(z.string()).optional().catch(undefined),
  }),
]);

/** The events in one line of stream-json. Junk and unfamiliar lines hold none. */
export function parseLine(text: string): ChildEvent[] {
  const { data } = line.safeParse(tryJson(text));
  if (!data) return [];
  switch (data.type) {
    case 'control_response':
      return [{ type: 'ready' }];
    case 'control_request': {
      const { request } = data;
      const call = request && { id: request.tool_use_id, tool: request.tool_name, input: request.input };
      return [{ type: 'request', requestId: data.request_id, call }];
    }
    case 'result': {
      // An API error arrives with subtype `success`; only `is_error` tells it apart.
      const failed = data.is_error === true || data.subtype !== 'success';
      const text = data.result ?? data.errors?.join(' ') ?? (failed ? data.subtype : '');
      return [{ type: 'end', text, failed, answered: data.user_message_uuids }];
    }
    default: {
      // Claude Code words its own errors as messages from the model `<synthetic>`.
      const fromModel = data.type === 'assistant' && data.message.model !== '<synthetic>';
      return data.message.content.flatMap((part): ChildEvent[] => {
        if (part?.type === 'tool_use') return [{ type: 'call', id: part.id, tool: part.name, input: part.input }];
        // A result in the model's own message is from a tool that the provider ran on its side.
        if (part?.type === 'tool_result') {
          if (data.type === 'assistant') return [];
          return [{ type: 'result', id: part.tool_use_id, text: part.content, failed: part.is_error === true }];
        }
        return part && fromModel && part.text.trim() ? [{ type: 'message', text: part.text }] : [];
      });
    }
  }
}

export type Permission = { allow: true } | { allow: false; reason: string };

export const initialize = (appendSystemPrompt: string) => ({
  type: 'control_request',
  request_id: 'initialize',
  request: { subtype: 'initialize', appendSystemPrompt },
});

export const userMessage = (uuid: string, content: string) => ({
  type: 'user',
  uuid,
  message: { role: 'user', content },
});

export const permissionAnswer = (requestId: string, call: ToolCall, permission: Permission) => ({
  type: 'control_response',
  response: {
    subtype: 'success',
    request_id: requestId,
    response: permission.allow
      ? { behavior: 'allow', updatedInput: call.input }
      : { behavior: 'deny', message: permission.reason },
  },
});

export const unsupported = (requestId: string) => ({
  type: 'control_response',
  response: { subtype: 'error', request_id: requestId, error: 'Not supported.' },
});
