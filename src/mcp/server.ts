import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import {
  CallToolRequestSchema,
  ErrorCode,
  GetPromptRequestSchema,
  ListPromptsRequestSchema,
  ListToolsRequestSchema,
  McpError,
} from '@modelcontextprotocol/sdk/types.js';
import { NAME, VERSION } from '../common/about.ts';
import { messageOf } from '../common/errors.ts';
import { lazy } from '../common/lazy.ts';
import { exitAfter } from '../common/shutdown.ts';
import { compactJson, shellQuote } from '../common/text.ts';
import type { Settings } from '../settings/settings.ts';
import { hostOf, UNCHECKED_FORMS, usualWait } from './host.ts';
import { PROMPTS } from './prompts.ts';
import { workspaceFinder } from './roots.ts';
import { describeTool } from './tool.ts';
import { INSTRUCTIONS, TOOLS } from './tools/index.ts';
import { waitWithProgress } from './waiting.ts';

/** A host asks for the tool list right after it connects. The rest of the server loads once that has been answered. */
const LOAD_DELAY_MS = 30;
/** A larger message closes the connection, so this is far above the limits that a call is refused for. */
const LARGEST_MESSAGE = 256 * 2 ** 20;

function named<Item extends { name: string }>(items: Item[], name: string): Item {
  const item = items.find((candidate) => candidate.name === name);
  if (item) return item;
  throw new McpError(
    ErrorCode.InvalidParams,
    `Unknown name "${name}". Use one of: ${items.map((each) => each.name).join(', ')}.`,
  );
}

/** Serves MCP on stdio until the host goes away. `self` is the command that runs this program. */
export async function serve(settings: Settings, self: string[]): Promise<void> {
  const server = new Server(
    { name: NAME, version: VERSION },
    { capabilities: { tools: {}, prompts: {} }, instructions: INSTRUCTIONS, jsonSchemaValidator: UNCHECKED_FORMS },
  );
  const loadAgents = lazy(async () => {
    const { openAgents } = await import('../agents/index.ts');
    return openAgents(settings, { self, host: () => hostOf(server), keepSpare: true });
  });
  const findWorkspace = workspaceFinder(server, settings);

  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: TOOLS.map(describeTool) }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, request) => {
    const tool = named(TOOLS, params.name);
    try {
      const agents = await loadAgents();
      const wait = waitWithProgress(agents, request);
      const context = { agents, usualWait: usualWait(server, settings), wait, findWorkspace };
      return { content: [{ type: 'text', text: compactJson(await tool.call(params.arguments ?? {}, context)) }] };
    } catch (error) {
      return { isError: true, content: [{ type: 'text', text: compactJson({ error: messageOf(error) }) }] };
    }
  });
  server.setRequestHandler(ListPromptsRequestSchema, () => ({
    prompts: PROMPTS.map(({ text: _, ...prompt }) => prompt),
  }));
  server.setRequestHandler(GetPromptRequestSchema, ({ params }) => {
    const gsa = `GSA_SESSION_ROOT=${[settings.sessionRoot, ...self].map(shellQuote).join(' ')}`;
    const text = named(PROMPTS, params.name).text(params.arguments ?? {}, gsa);
    return { messages: [{ role: 'user', content: { type: 'text', text } }] };
  });
  server.oninitialized = () => {
    setTimeout(() => loadAgents().then((agents) => agents.tidyUp()), LOAD_DELAY_MS);
  };

  const exit = exitAfter(async () => (await loadAgents.peek())?.close());
  server.onclose = () => exit(0);
  process.stdin.on('close', () => exit(0)).on('end', () => exit(0));
  process.stdout.on('error', () => exit(0));
  if (process.stdin.isTTY) console.error('Serving MCP on stdio. For the commands, run: gsa --help');
  await server.connect(new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: LARGEST_MESSAGE }));
}
