import { ProtocolErrorCode } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';
import { LIMITS } from '../agents/limits.ts';
import { debug, logFailure } from '../common/debug.ts';
import { limitMessages } from './message-limit.ts';

const ENVELOPE = z.object({ id: z.union([z.string(), z.number()]).optional(), method: z.string().optional() });

/** MCP on stdin and stdout, where a message that is too large fails alone. */
export function openTransport(): StdioServerTransport {
  const messages = limitMessages(LIMITS.message, (size, outline) => {
    const unit = size.bytes > LIMITS.message.bytes ? 'bytes' : 'values';
    const message =
      `The message is too large: it has over ${LIMITS.message[unit]} ${unit}. ` +
      'Put the bulk in a file and name that, or split the tasks over several calls.';
    debug(message);
    const { id, method } = ENVELOPE.safeParse(outline).data ?? {};
    const isNotification = id === undefined && method !== undefined;
    const isAnswer = id !== undefined && method === undefined;
    const response = { jsonrpc: '2.0' as const, id, error: { code: ProtocolErrorCode.InvalidRequest, message } };
    if (isAnswer) transport.onmessage?.(response);
    else if (!isNotification) transport.send(response).catch(logFailure('refusing a message'));
  });
  const transport = new StdioServerTransport(process.stdin.pipe(messages), process.stdout, { maxBufferSize: Infinity });
  return transport;
}
