import { McpServer, ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { NAME, VERSION } from '../common/about.ts';
import { logFailure } from '../common/debug.ts';
import { lazy } from '../common/lazy.ts';
import { limitHeapGrowth } from '../common/memory.ts';
import { exitAfter } from '../common/shutdown.ts';
import { oneLine, shellQuote } from '../common/text.ts';
import type { Settings } from '../settings/settings.ts';
import { Calls } from './calls.ts';
import { PROMPTS } from './prompts.ts';
import { refusalOf } from './reply.ts';
import { describeTool } from './tool.ts';
import { INSTRUCTIONS, TASK_INSTRUCTIONS, TOOLS } from './tools/index.ts';
import { openTransport } from './transport.ts';

/** A host asks for the tool list right after it connects. The rest of the server loads once that has been answered. */
const LOAD_DELAY_MS = 30;

function named<Item extends { name: string }>(items: Item[], name: string): Item {
  const item = items.find((candidate) => candidate.name === name);
  if (item) return item;
  throw new ProtocolError(
    ProtocolErrorCode.InvalidParams,
    `Unknown name "${oneLine(name, 100)}". Use one of: ${items.map((each) => each.name).join(', ')}.`,
  );
}

/** Serves MCP on stdio until the host goes away. `self` is the command that runs this program. */
export async function serve(settings: Settings, self: string[]): Promise<void> {
  const loadAgents = lazy(async () => {
    const { openAgents } = await import('../agents/index.ts');
    limitHeapGrowth();
    return openAgents(settings, { self, host: (agent) => calls.hostFor(agent), keepSpare: true });
  });
  const calls: Calls = new Calls(settings, loadAgents);
  const tidyUpSoon = lazy(() => setTimeout(() => loadAgents().then((agents) => agents.tidyUp()), LOAD_DELAY_MS));

  /** A host that probes for 2026-07-28 and then falls back has this called twice. */
  function serverFor({ era }: { era: 'legacy' | 'modern' }): McpServer {
    const options =
      era === 'legacy'
        ? { instructions: INSTRUCTIONS }
        : { instructions: `${INSTRUCTIONS} ${TASK_INSTRUCTIONS}`, extensions: [calls.tasks.extension] };
    const mcp = new McpServer({ name: NAME, version: VERSION }, options);
    const { server } = mcp;
    calls.legacyServer = era === 'legacy' ? server : undefined;
    server.registerCapabilities({ tools: {}, prompts: {} });
    server.oninitialized = tidyUpSoon;

    server.setRequestHandler('tools/list', () => {
      tidyUpSoon();
      return { tools: TOOLS.map(describeTool) };
    });
    server.setRequestHandler('tools/call', ({ params }, request) => {
      tidyUpSoon();
      return calls.serve(named(TOOLS, params.name), params.arguments ?? {}, request).catch(refusalOf);
    });
    server.setRequestHandler('prompts/list', () => ({ prompts: PROMPTS.map(({ text: _, ...prompt }) => prompt) }));
    server.setRequestHandler('prompts/get', ({ params }) => {
      const gsa = `GSA_SESSION_ROOT=${[settings.sessionRoot, ...self].map(shellQuote).join(' ')}`;
      const text = named(PROMPTS, params.name).text(params.arguments ?? {}, gsa);
      return { messages: [{ role: 'user', content: { type: 'text', text } }] };
    });
    return mcp;
  }

  const exit = exitAfter(async () => (await loadAgents.peek())?.close());
  for (const event of ['end', 'close', 'error']) process.stdin.on(event, () => exit(0));
  process.stdout.on('error', () => exit(0));
  if (process.stdin.isTTY) console.error('Serving MCP on stdio. For the commands, run: gsa --help');
  serveStdio(serverFor, { transport: openTransport(), onerror: logFailure('serving MCP') });
}
