import { statSync } from 'node:fs';
import path from 'node:path';
import { checkClaude } from '../child/binary.ts';
import { Child } from '../child/child.ts';
import { claudeCommand, claudeEnvironment, shellScript } from '../child/launch.ts';
import { findSession } from '../child/session-files.ts';
import { toolsFor } from '../child/tools.ts';
import { isInside } from '../common/paths.ts';
import { childModelEnv } from '../relay/relay.ts';
import { ensureFile } from '../store/files.ts';
import type { AgentRecord } from '../store/records.ts';
import { commandTimeEnv } from './ceilings.ts';
import { systemPrompt } from './prompts.ts';
import type { Machine } from './site/machine.ts';
import type { Site } from './site/site.ts';

/** How a child would be started now. */
export interface Launch {
  /** Equal for two launches when a child from one would behave as a child from the other. */
  fingerprint: string;
  /** Resumes the conversation that holds any of `messageIds`. `remembers` tells which of them it holds. */
  start(token: string, messageIds: string[]): { child: Child; remembers(messageId: string): boolean };
}

export async function planLaunch(machine: Machine, site: Site, route: Pick<AgentRecord, 'provider' | 'model'>) {
  const { settings } = machine;
  const { claudeHome, shell } = site.folders;
  const relay = await machine.relay();
  const { program: claude } = await checkClaude(settings, machine.environment);
  const { model, env: modelEnv } = childModelEnv(settings, route.provider, route.model);

  const prompt = systemPrompt({
    profile: site.agent.profile,
    readOnly: site.readOnly,
    isCopy: site.copy !== undefined,
    shell: settings.allowShell,
    instructions: site.instructions.atStart,
  });
  ensureFile(shell, shellScript(machine.bash(), settings.home), 0o700);
  // The program may need the files beside it, but the home folder must not be uncovered for their sake.
  const installation = isInside(path.dirname(claude), settings.home) ? claude : path.dirname(claude);
  const groups = site.sandbox.kind === 'sandbox-exec' ? [machine.layout.processes] : [];
  const sandbox = site.confine(
    { writable: [claudeHome, ...groups], readable: [installation, shell], keepsDownloads: true },
    true,
  );
  const { ino, birthtimeMs } = statSync(site.workFolder);

  return {
    fingerprint: JSON.stringify([
      sandbox.fingerprint,
      site.cwd,
      site.copy?.env,
      ino,
      birthtimeMs,
      claude,
      model,
      prompt,
    ]),
    start(token, messageIds) {
      const session = findSession(claudeHome, messageIds);
      const base = { ...sandbox.env, ...modelEnv, ...commandTimeEnv(settings) };
      const env = claudeEnvironment({ base, claudeHome, shell, relayUrl: relay.url, token });
      const tools = toolsFor({ readOnly: site.readOnly, shell: settings.allowShell });
      const command = claudeCommand({ claude, model, tools, sessionFile: session?.file });
      const child = new Child(site.start(command, { ...sandbox, env }), prompt, tools);
      return { child, remembers: (id) => session?.holds.includes(id) ?? false };
    },
  } satisfies Launch;
}
