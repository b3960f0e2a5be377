export interface Prompt {
  name: string;
  description: string;
  arguments: { name: string; description: string; required: boolean }[];
  /** `gsa` is the command that runs this installation's CLI. */
  text(args: Record<string, string>, gsa: string): string;
}

export const PROMPTS: Prompt[] = [
  {
    name: 'orchestrate',
    description: 'Reach a goal by delegating every step: plan, fan out, merge and review.',
    arguments: [{ name: 'goal', description: 'What should be achieved.', required: false }],
    text: ({ goal }) => `Reach the goal below by directing sub-agents. Delegate every step, and read only their reports.

1. Plan. If you do not know which files are involved and how they are tested, ask a researcher (glm_delegate, profile researcher, no verification). Split the work into tasks, each with a command that fails now and passes once the task is done. They may share files.
2. Fan out. Call glm_delegate_parallel with apply: true and wait_seconds. It merges the results, resolves conflicts, verifies the whole and lands it. While merged.state is working, call glm_await. Send dependent tasks afterwards.
3. Repair. For a task in merged.left_out, or for merged.agent_id if the merge did not pass, say what is missing with glm_continue, and then apply it with glm_changes. After a conflict, glm_continue has the agent resolve it.
4. Review. Start a reviewer with changes_of set to merged.agent_id, or with base for a whole branch. Delegate the fixes, or take the team's work back with one undo.

Finish by telling the user what was verified and what was not.

Goal: ${goal || 'what the user last asked for.'}`,
  },
  {
    name: 'handoff',
    description: 'Leave a short note for the next conversation in this workspace.',
    arguments: [],
    text: (_, gsa) => `Write a note for your next conversation in this workspace, which will know nothing of this one.

Call glm_list first. In under 300 words give the goal, what is done and verified, the agents that are still working or hold unapplied changes (with their ids), the decisions made and the next step. Leave out secrets.

Save it by running this in the workspace, with the note on stdin:

${gsa} handoff write

glm_list shows the note until \`handoff clear\` removes it.`,
  },
];
