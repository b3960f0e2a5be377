import { head } from '../../common/text.ts';
import type { AgentRecord, RunRecord } from '../../store/records.ts';

export const labelOf = ({ id, name }: AgentRecord): string => (name ? `${name} (${id})` : id);

/** One command that runs each check once, in a shell of its own, and goes on after a failure to show them all. */
export function allChecks(commands: string[]): string {
  const checks = [...new Set(commands)].filter((command) => command !== 'true');
  if (checks.length <= 1) return checks[0] ?? 'true';
  return ['failure=0', ...checks.map((check) => `(\n${check}\n) || failure=$?`), 'exit $failure'].join('\n');
}

export const mergerPrompt = (members: { agent: AgentRecord; run: RunRecord }[]): string =>
  [
    "Task:\nThe working folder holds the merged work of several agents. Each one's check passed on its work alone. " +
      'Make the checks pass together, and keep what each agent did.',
    ...members.map(
      ({ agent, run }) =>
        `${labelOf(agent)} changed ${head(run.changedFiles.join(', '), 1000) || 'nothing'}, and reported:\n${head(run.result ?? '', 3000)}`,
    ),
  ].join('\n\n');
