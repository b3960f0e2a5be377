import path from 'node:path/posix';
import { forEachChild, parse, type SyntaxNode } from 'unbash';
import { unwrap } from '../../common/wrappers.ts';

export interface Invocation {
  /** The program and its arguments, without wrappers such as `env` or `npx`. */
  words: string[];
  /** Relative to the workspace. */
  cwd: string;
  /** Whether the command line looks at what it prints, which makes it the subject of the check. */
  examined: boolean;
}

const EXAMINERS = /^(e?grep|rg|diff|cmp|jq|awk)$/;
const examines = (node: SyntaxNode) => node.type === 'Command' && EXAMINERS.test(node.name?.value ?? '');

/** The simple commands of a shell script, in order. */
export function invocations(script: string, start: string): Invocation[] {
  const found: Invocation[] = [];
  let cwd = start;
  const visit = (node: SyntaxNode, examined: boolean): void => {
    const outer = cwd;
    if (node.type === 'Command') {
      const args = node.args.map((arg) => (arg.type === 'Word' ? arg.value : arg.text));
      const words = unwrap([node.name?.value ?? '', ...args]);
      const [program, folder = ''] = words;
      if (program !== 'cd') found.push({ words, cwd, examined });
      else if (!/[$`]/.test(folder)) cwd = path.join(path.isAbsolute(folder) ? '/' : cwd, folder);
    }
    if (node.type === 'Pipeline') {
      const last = node.commands.findLastIndex(examines);
      for (const [n, stage] of node.commands.entries()) visit(stage, examined || n < last);
    } else {
      const captured = node.type === 'CommandExpansion' || node.type === 'ProcessSubstitution';
      forEachChild(node, (child) => visit(child, examined || captured));
    }
    if (node.type === 'Subshell') cwd = outer;
  };
  visit(parse(script), false);
  return found;
}
