import type { IncomingMessage } from 'node:http';
import { Refusal } from '../common/errors.ts';
import { tryJson } from '../common/text.ts';
import { withNotices } from './history.ts';
import type { RunLease } from './lease.ts';
import type { MessagesRequest } from './messages.ts';
import type { Call } from './protocol.ts';

/** Twice what Anthropic's own endpoint takes. */
const LARGEST_BODY = 64 * 2 ** 20;

async function readBody(request: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size <= LARGEST_BODY) chunks.push(chunk);
  }
  if (size > LARGEST_BODY) throw new Refusal('Prompt is too long');
  return Buffer.concat(chunks, size);
}

/** Reads a child's request, removes what must not leave and adds our notices. If nothing changes, its bytes are kept. */
export async function readCall(request: IncomingMessage, query: string, lease: RunLease): Promise<Call> {
  const received = await readBody(request);
  const text = received.toString();
  const redacted = lease.route.redact(text);
  const body = tryJson(redacted) as MessagesRequest | undefined;
  if (typeof body?.model !== 'string' || !Array.isArray(body.messages)) {
    throw new Refusal('The request must be JSON with `model` and `messages`.');
  }

  const told = lease.route.notices?.size ? withNotices(body, lease.route.notices) : body;
  const sent = lease.toolsAllowed ? told : { ...told, tools: undefined, tool_choice: undefined };
  const bytes = sent === body && redacted === text ? received : Buffer.from(JSON.stringify(sent));
  return { query, headers: request.headers, body: sent, bytes };
}
