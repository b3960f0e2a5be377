import type { Settings } from '../../settings/settings.ts';
import { parseRuling, questionFor, REVIEW_INSTRUCTIONS, type Tier } from './question.ts';

/** What the MCP host can do for a supervisor. A member is absent when the host does not offer it. */
export interface Host {
  sample?(instructions: string, text: string, signal: AbortSignal): Promise<string>;
  confirm?(question: string, signal: AbortSignal): Promise<boolean>;
}

export interface Askers {
  host: Host;
  /** Runs a shell command with `input` on its stdin and gives its stdout. Throws if it fails. */
  runCommand(command: string, input: string, signal: AbortSignal): Promise<string>;
  /** Parks the call for the parent. */
  parent: Tier['ask'];
}

const ORDER = {
  auto: ['agent', 'sampling', 'parent'],
  agent: ['agent', 'sampling', 'parent'],
  sampling: ['sampling', 'parent'],
  elicitation: ['elicitation', 'parent'],
  parent: ['parent'],
  deny: [],
  off: [],
} as const;

/** The tiers to ask, in order, leaving out those that are not on offer. */
export function tiersFor(settings: Settings, { host: { sample, confirm }, runCommand, parent }: Askers): Tier[] {
  const command = settings.supervisorCommand;
  const offered: Record<string, Tier['ask'] | undefined> = {
    agent: command
      ? async (facts, signal) =>
          parseRuling(
            await runCommand(command, JSON.stringify({ instructions: REVIEW_INSTRUCTIONS, ...facts }), signal),
          )
      : undefined,
    sampling:
      sample &&
      (async (facts, signal) => parseRuling(await sample(REVIEW_INSTRUCTIONS, JSON.stringify(facts), signal))),
    elicitation: confirm && (async (facts, signal) => ({ allow: await confirm(questionFor(facts), signal) })),
    parent,
  };
  return ORDER[settings.supervisor].flatMap((name) => {
    const ask = offered[name];
    return ask ? [{ name, ask }] : [];
  });
}
