// An MCP server that Claude Code reaches through its control channel, so that it needs no process of its own.

import * as z from 'zod';
import { VERSION } from '../common/about.ts';
import { messageOf } from '../common/errors.ts';
import { tryJson } from '../common/text.ts';
import { isServed, onlyReads, SERVED_TOOLS } from './tools.ts';

export const TOOL_SERVER = 'gsa';

const requestLine = z.object({
  type: z.literal('control_request'),
  request_id: z.string(),
  request: z.object({
    subtype: z.literal('mcp_message'),
    message: z.object({
      id: z.union([z.string(), z.number()]).optional(),
      method: z.string().optional(),
      params: z
        .object({
          protocolVersion: z.string().optional(),
          _meta: z.object({ 'claudecode/toolUseId': z.string().optional() }).optional(),
        })
        .optional(),
    }),
  }),
});

type Request = z.output<typeof requestLine>;

export const parseToolRequest = (line: string): Request | undefined =>
  line.includes('"mcp_message"') ? requestLine.safeParse(tryJson(line)).data : undefined;

function definitionOf(name: keyof typeof SERVED_TOOLS) {
  const {
    $schema: _,
    description,
    ...inputSchema
  } = z.toJSONSchema(SERVED_TOOLS[name], {
    io: 'input',
    // Some providers reject a choice of types, so a null is accepted but not advertised.
    override({ jsonSchema }) {
      Object.assign(jsonSchema, jsonSchema.anyOf?.[0]);
      if (Array.isArray(jsonSchema.type)) jsonSchema.type = jsonSchema.type[0];
      delete jsonSchema.anyOf;
      delete jsonSchema.maximum;
    },
  });
  return { name, description, inputSchema, annotations: { readOnlyHint: onlyReads(name) } };
}

/** The line that answers a request. `perform` carries out the call with that id, and its rejection is the tool's error. */
export async function answerToolRequest(
  { request_id, request }: Request,
  tools: string[],
  perform: (callId: string) => Promise<string>,
) {
  const { id = 0, method, params } = request.message;
  const content = (text: string) => [{ type: 'text', text }];
  let answer: object = { error: { code: -32601, message: 'Method not found' } };
  if (method === 'initialize') {
    const serverInfo = { name: TOOL_SERVER, version: VERSION };
    answer = { result: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo } };
  } else if (method === 'tools/list') {
    answer = { result: { tools: tools.filter(isServed).map(definitionOf) } };
  } else if (method === 'tools/call') {
    answer = await perform(params?._meta?.['claudecode/toolUseId'] ?? '').then(
      (text) => ({ result: { content: content(text) } }),
      (error) => ({ result: { content: content(messageOf(error)), isError: true } }),
    );
  } else if (request.message.id === undefined) answer = { result: {} };
  const response = { mcp_response: { jsonrpc: '2.0', id, ...answer } };
  return { type: 'control_response', response: { subtype: 'success', request_id, response } };
}
