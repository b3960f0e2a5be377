import type { Server } from '@modelcontextprotocol/sdk/server/index.js';
import type { jsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/types.js';
import type { Host } from '../guard/supervisor/tiers.ts';
import type { Settings } from '../settings/settings.ts';

const SAFE_WAIT = 50;
/** Claude Code lets a call run for hours, as long as progress arrives. Most other hosts give up after a minute. */
const CLAUDE_CODE_WAIT = 600;
/** The supervisor's own time limit ends these requests, through their signal. */
const NO_TIMEOUT = 2 ** 31 - 1;

export const isClaudeCode = (server: Server): boolean => server.getClientVersion()?.name === 'claude-code';

/** How many seconds a tool call can wait before this host gives up on it. */
export function usualWait(server: Server, { env }: Settings): number {
  if (!isClaudeCode(server)) return SAFE_WAIT;
  const limit = Number(env.MCP_TOOL_TIMEOUT) / 1000;
  return limit > 0 ? Math.min(CLAUDE_CODE_WAIT, limit * 0.8) : CLAUDE_CODE_WAIT;
}

/**
 * The SDK would check answers to forms with Ajv, which is slow to load, so the build leaves it out. Our one form has
 * one field, and anything but `true` in it denies.
 */
export const UNCHECKED_FORMS: jsonSchemaValidator = {
  getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
};

/** What the connected host offers to a supervisor. */
export function hostOf(server: Server): Host {
  const { sampling, elicitation } = server.getClientCapabilities() ?? {};
  return {
    sample:
      sampling &&
      (async (systemPrompt, text, signal) => {
        const { content } = await server.createMessage(
          { systemPrompt, messages: [{ role: 'user', content: { type: 'text', text } }], maxTokens: 200 },
          { signal, timeout: NO_TIMEOUT },
        );
        return content.type === 'text' ? content.text : '';
      }),
    confirm:
      elicitation &&
      (async (message, signal) => {
        const allow = { type: 'boolean' as const, title: 'Allow this call' };
        const { action, content } = await server.elicitInput(
          { message, requestedSchema: { type: 'object', properties: { allow }, required: ['allow'] } },
          { signal, timeout: NO_TIMEOUT },
        );
        return action === 'accept' && content?.allow === true;
      }),
  };
}
