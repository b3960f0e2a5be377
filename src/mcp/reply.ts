import type { CallToolResult } from '@modelcontextprotocol/server';
import { LIMITS } from '../agents/limits.ts';
import { messageOf } from '../common/errors.ts';
import { compactJson, head } from '../common/text.ts';

export const replyWith = (value: object): CallToolResult => ({ content: [{ type: 'text', text: compactJson(value) }] });

export const refusalOf = (error: unknown): CallToolResult => ({
  ...replyWith({ error: head(messageOf(error), LIMITS.runReply) }),
  isError: true,
});
