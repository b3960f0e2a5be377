import { shellQuote } from '../common/text.ts';
import { RECORD_GROUP } from '../process/processes.ts';
import { TOOL_SERVER } from './tool-server.ts';
import { isServed } from './tools.ts';

export interface LaunchOptions {
  claude: string;
  model: string;
  tools: string[];
  /** The conversation to resume. Named by its file, it is found whichever folder it began in. */
  sessionFile?: string;
}

export function claudeCommand({ claude, model, tools, sessionFile }: LaunchOptions): string[] {
  return [
    claude,
    '-p',
    '--bare',
    ...['--input-format', 'stream-json', '--output-format', 'stream-json', '--verbose'],
    `--model=${model}`,
    // Hooks never fire under --bare. These two make the child ask us before every tool call, and refuse it unanswered.
    ...['--permission-prompt-tool', 'stdio', '--settings', '{"permissions":{"ask":["*"]}}'],
    // A workspace's own settings could send the child's requests, token included, to another host.
    ...['--setting-sources', '', '--strict-mcp-config'],
    ...['--tools', tools.filter((tool) => !isServed(tool)).join(',')],
    ...['--mcp-config', JSON.stringify({ mcpServers: { [TOOL_SERVER]: { type: 'sdk', name: TOOL_SERVER } } })],
    ...(sessionFile ? ['--resume', sessionFile] : []),
  ];
}

export interface EnvironmentOptions {
  /** The scrubbed environment that commands get. */
  base: Record<string, string>;
  claudeHome: string;
  /** Where `shellScript` is written. */
  shell: string;
  relayUrl: string;
  token: string;
}

export function claudeEnvironment({ base, claudeHome, shell, relayUrl, token }: EnvironmentOptions) {
  const inherited = base.no_proxy ?? base.NO_PROXY;
  const noProxy = inherited === '*' ? inherited : [inherited, '127.0.0.1', 'localhost'].filter(Boolean).join(',');
  return {
    ...base,
    CLAUDE_CODE_SHELL: shell,
    HOME: claudeHome,
    CLAUDE_CONFIG_DIR: claudeHome,
    ANTHROPIC_BASE_URL: relayUrl,
    ANTHROPIC_AUTH_TOKEN: token,
    NO_PROXY: noProxy,
    no_proxy: noProxy,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    // Without this it runs `git status` before its first request, although --bare tells the model nothing of it.
    CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS: '1',
    // The tools that we serve get the names that models know.
    CLAUDE_AGENT_SDK_MCP_NO_PREFIX: '1',
    CLAUDE_CODE_TMPDIR: base.TMPDIR ?? '/tmp',
    // The guard resolves each command from the workspace, so a `cd` must not outlast its call.
    CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR: '1',
  };
}

/**
 * The shell that the child runs commands with. Claude Code loads the start-up files in its HOME, where people keep
 * keys and aliases, so it gets an empty one. This script gives commands the real home back, without those files.
 * With nothing to load, it also declines Claude Code's snapshot of the shell, which would delay the first command.
 */
export function shellScript(bash: string, home: string): string {
  return `#!/bin/sh
while [ "$1" = -c ] || [ "$1" = -l ]; do shift; done
case $1 in [[:space:]]*claude-code-snapshot-started*) exit 1 ;; esac
${RECORD_GROUP}
HOME=${shellQuote(home)} exec ${shellQuote(bash)} --noprofile --norc -c "$@"
`;
}
