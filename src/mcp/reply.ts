import type { CallToolResult } from '@modelcontextprotocol/server';
import { messageOf } from '../common/errors.ts';
import { compactJson } from '../common/text.ts';

export const replyWith = (value: object): CallToolResult => ({ content: [{ type: 'text', text: compactJson(value) }] });

export const refusalOf = (error: unknown): CallToolResult => ({
  ...replyWith({ error: messageOf(error) }),
  isError: true,
});
