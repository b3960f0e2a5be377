import { tmpdir } from 'node:os';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import * as z from 'zod';
import { realPath } from '../common/paths.ts';
import { judge } from '../guard/judge.ts';
import { loadSettings } from '../settings/settings.ts';

export const toolCall = z.object({ tool_name: z.string(), tool_input: z.unknown(), cwd: z.string().optional() });

const DECISIONS = { allow: 'allow', deny: 'deny', escalate: 'ask' } as const;

/** The guard's answer to the PreToolUse call on stdin, for `hooks/pre-tool-use`. Throws if it cannot be read. */
export async function decide(): Promise<{ decision: string; reason: string }> {
  const { tool_name, tool_input, cwd } = toolCall.parse(await json(process.stdin));
  const settings = loadSettings(process.env, process.cwd());
  const { decision, reason } = judge(
    { tool: tool_name, input: tool_input },
    {
      workspace: cwd ? realPath(path.resolve(cwd)) : settings.workspace,
      home: settings.home,
      sessionRoot: settings.sessionRoot,
      scratch: [realPath(tmpdir()), ...settings.writable],
      readOnly: !settings.allowWrite,
      shell: settings.allowShell,
      env: settings.env,
      allow: settings.allow,
    },
  );
  return { decision: DECISIONS[decision], reason };
}
