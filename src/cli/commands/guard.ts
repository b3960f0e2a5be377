import { createInterface } from 'node:readline';
import { Projects } from '../../changes/projects.ts';
import { Refusal } from '../../common/errors.ts';
import { tryJson } from '../../common/text.ts';
import { loadDenyRules } from '../../denials/settings.ts';
import { guardFor } from '../../run/permissions/guard.ts';
import { NOTHING_DENIED } from '../../run/site/denied.ts';
import { Site } from '../../run/site/site.ts';
import { type Cli, type Commands, workspaceOption } from '../context.ts';
import { toolCall } from '../hook.ts';
import { print } from '../terminal.ts';

const BAD_LINE = {
  decision: 'deny',
  reason: 'This line is not a tool call. Send {"tool_name": "Bash", "tool_input": {"command": "ls"}} on one line.',
};

/** The policy of a new run in `workspace`. The workspace stands in for the copy, which would be equal to it. */
async function policyIn({ settings, agents }: Cli, workspace: string) {
  if (settings.problems.length > 0) throw new Refusal(settings.problems.join(' '));
  const { machine, store } = agents();
  const sandbox = await machine.sandbox();
  const denied = { ...NOTHING_DENIED, rules: loadDenyRules(workspace, settings) };
  const site = new Site(machine, sandbox, { id: 'new', workspace, profile: 'general' }, { denied });
  const { scope } = site;
  const denialOf = site.denialOf.bind(site);
  if (settings.isolation === 'none') return guardFor(settings, { scope, sandbox, denialOf });
  const project = await new Projects(settings, store).open(workspace);
  return guardFor(settings, {
    scope: { ...scope, readable: [...(scope.readable ?? []), project.root] },
    sandbox,
    denialOf,
    copy: { project, root: project.root },
  });
}

export const guardCommand: Commands = (program, cli) => {
  program
    .command('guard')
    .description('decide the tool calls on stdin, one JSON line each, as a run here would, and run none of them')
    .addOption(workspaceOption(cli))
    .action(async ({ workspace = cli.settings.workspace }) => {
      const policy = await policyIn(cli, workspace);
      for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity })) {
        const { data } = toolCall.safeParse(tryJson(line.trim()));
        const { decision, reason } = data ? await policy({ tool: data.tool_name, input: data.tool_input }) : BAD_LINE;
        print(JSON.stringify({ decision, reason }));
      }
    });
};
