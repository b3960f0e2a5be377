import { PassThrough } from 'node:stream';
import { ProtocolErrorCode, parseJSONRPCMessage } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';
import { LIMITS } from '../agents/limits.ts';
import { debug, logFailure } from '../common/debug.ts';
import { attempt } from '../common/files.ts';
import { tryJson } from '../common/text.ts';
import { limitMessages } from './message-limit.ts';

const ENVELOPE = z.object({ id: z.union([z.string(), z.number()]).optional(), method: z.string().optional() });
const MALFORMED =
  'The message is not valid MCP. It needs jsonrpc "2.0", and any params, _meta and progressToken must not be null or of another type.';

/** MCP on stdin and stdout, where a message that is too large or malformed fails alone. */
export function openTransport(): StdioServerTransport {
  // The SDK's own reader drops a malformed request without a word, and its sender waits for ever.
  const transport = new StdioServerTransport(new PassThrough(), process.stdout);
  function refuse(outline: unknown, message: string): void {
    debug(message);
    const { id, method } = ENVELOPE.safeParse(outline).data ?? {};
    const isNotification = id === undefined && method !== undefined;
    const isAnswer = id !== undefined && method === undefined;
    const response = { jsonrpc: '2.0' as const, id, error: { code: ProtocolErrorCode.InvalidRequest, message } };
    if (isAnswer) transport.onmessage?.(response);
    else if (!isNotification) transport.send(response).catch(logFailure('refusing a message'));
  }

  const lines = limitMessages(LIMITS.message, (size, outline) => {
    const unit = size.bytes > LIMITS.message.bytes ? 'bytes' : 'values';
    const advice = 'Put the bulk in a file and name that, or split the tasks over several calls.';
    refuse(outline, `The message is too large: it has over ${LIMITS.message[unit]} ${unit}. ${advice}`);
  });
  process.stdin.pipe(lines).on('data', (line: Buffer) => {
    const value = tryJson(line.toString());
    const message = attempt(() => parseJSONRPCMessage(value));
    if (message) transport.onmessage?.(message);
    else if (ENVELOPE.safeParse(value).data?.id !== undefined) refuse(value, MALFORMED);
  });
  return transport;
}
