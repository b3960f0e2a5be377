import { wordSet } from '../common/words.ts';
import type { Inspection } from './inspection.ts';
import { asPattern, DEEP, hasMark } from './marks.ts';
import type { Access } from './paths/access.ts';
import { Interpreter } from './shell/interpreter.ts';

/** The tools that name one path: the field that holds it, and what they do to it. */
const FILE_TOOLS = new Map<string, [field: string, access: Access]>([
  ['Read', ['file_path', 'read']],
  ['Edit', ['file_path', 'edit']],
  ['MultiEdit', ['file_path', 'edit']],
  ['Write', ['file_path', 'edit']],
  ['NotebookRead', ['notebook_path', 'read']],
  ['NotebookEdit', ['notebook_path', 'edit']],
  ['LS', ['path', 'list']],
]);

const BOOKKEEPING = wordSet(`TodoWrite TodoRead TaskCreate TaskUpdate TaskGet TaskList TaskOutput TaskStop BashOutput
  KillShell KillBash EnterPlanMode ExitPlanMode AskUserQuestion StructuredOutput ToolSearch`);

export function inspectTool(inspection: Inspection, tool: string, input: unknown): void {
  const { workspace, shell } = inspection.scope;
  const field = (name: string, fallback?: string): string | undefined => {
    const value = (input as Record<string, unknown> | null | undefined)?.[name] || fallback;
    if (typeof value === 'string' && !value.includes('\0') && (name === 'command' || !hasMark(value))) return value;
    inspection.flag('malformed', tool);
    return undefined;
  };

  const fileTool = FILE_TOOLS.get(tool);
  if (fileTool) {
    const target = field(fileTool[0]);
    // Claude Code trims a path before it opens it.
    if (target) inspection.touch(fileTool[1], target.trim(), workspace);
  } else if (tool === 'Bash') {
    const command = shell ? field('command') : inspection.flag('shell-off', tool);
    if (command) new Interpreter(inspection).start(command);
  } else if (tool === 'Glob') {
    const [folder, pattern] = [field('path', '.'), field('pattern')];
    if (!folder || !pattern) return;
    inspection.touch('walk', /^[/~]/.test(pattern) ? asPattern(pattern) : `${folder}/${asPattern(pattern)}`, workspace);
  } else if (tool === 'Grep') {
    const [folder, glob] = [field('path', '.'), field('glob', '*')];
    if (!field('pattern') || !folder || !glob) return;
    inspection.touch('read', folder, workspace);
    if (!glob.startsWith('!')) inspection.touch('read', `${folder}/${DEEP}/${asPattern(glob)}`, workspace);
  } else if (!BOOKKEEPING.has(tool)) inspection.flag('unknown-tool', tool);
}
