import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  type ClientCapabilities,
  type Implementation,
  type Server,
  type ServerContext,
} from '@modelcontextprotocol/server';
import { declaresTasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import type { Settings } from '../settings/settings.ts';

/** The SDK's clients, and most hosts, cut a call after 60 s. */
const UNKNOWN_HOST_WAIT = 55;
/** Codex cuts a call after 300 s. Some versions before this one do so after 60. */
const CODEX = { since: '0.177', wait: 295 };
/** Claude Code's default for `MCP_TOOL_TIMEOUT`, about 28 hours. Progress keeps its idle timer from firing. */
const CLAUDE_CODE_TIMEOUT_MS = 1e8;

/** The host behind one request. */
export interface Client extends Partial<Pick<Implementation, 'name' | 'version'>> {
  capabilities: ClientCapabilities;
}

/** On 2026-07-28 each request tells who sent it. Before that, the handshake did. */
export function clientOf({ mcpReq }: ServerContext, legacyServer?: Server): Client {
  const envelope: Record<string, unknown> = mcpReq.envelope ?? {};
  const info = legacyServer?.getClientVersion() ?? (envelope[CLIENT_INFO_META_KEY] as Implementation | undefined);
  const capabilities = legacyServer?.getClientCapabilities() ?? envelope[CLIENT_CAPABILITIES_META_KEY] ?? {};
  return { name: info?.name, version: info?.version, capabilities };
}

export const isClaudeCode = ({ name }: Client): boolean => name === 'claude-code';

/** How many seconds a plain call may last, so that it ends before this host gives up on it. */
export function longestCall(client: Client, { env, maxWaitMs }: Settings): number {
  if (maxWaitMs) return maxWaitMs / 1000;
  if (isClaudeCode(client)) {
    const timeoutMs = Number(env.MCP_TOOL_TIMEOUT);
    return ((timeoutMs > 0 ? timeoutMs : CLAUDE_CODE_TIMEOUT_MS) / 1000) * 0.8;
  }
  const { name, version = '' } = client;
  const isRecentCodex = name === 'codex-mcp-client' && version.localeCompare(CODEX.since, 'en', { numeric: true }) >= 0;
  return isRecentCodex ? CODEX.wait : UNKNOWN_HOST_WAIT;
}

/**
 * Whether the host would follow a task in the background. Claude Code can be told to block on one instead. Its
 * time-out then cancels the task, and with it the work, where a plain wait would have ended in time.
 */
export const followsTasks = (request: ServerContext, { env }: Settings): boolean =>
  declaresTasksExtension(request) &&
  env.CLAUDE_CODE_DISABLE_MCP_TASK_BACKGROUND !== '1' &&
  env.CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS !== '0';
