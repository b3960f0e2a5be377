import path from 'node:path';
import { type Anchors, PathPatterns } from './patterns.ts';

/** One settings file's `permissions.deny`. It is plain JSON. */
export interface RuleList extends Anchors {
  rules: string[];
}

const EDITING = /^(Edit|MultiEdit|Write|NotebookEdit)$/;

function parse(text: string): { text: string; tool: string; pattern?: string } {
  const [, tool = '', inner] = /^([^(]*)(?:\((.*)\))?$/s.exec(text.trim()) ?? [];
  const pattern = inner?.trim();
  return { text, tool: tool.trim(), pattern: pattern && pattern !== '*' ? pattern : undefined };
}

/** Whether `text` fits a pattern in which `*` stands for anything. Unlike a regular expression, it cannot blow up. */
function fits(pattern: string, text: string): boolean {
  const [first = '', ...parts] = pattern.split(/(?<!\\)\*/).map((part) => part.replace(/\\([*()])/g, '$1'));
  const last = parts.pop();
  if (last === undefined) return text === first;
  let at = first.length;
  for (const part of parts) {
    const found = text.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return text.startsWith(first) && text.endsWith(last) && at <= text.length - last.length;
}

/** What Claude Code's deny rules forbid. */
export class DenyRules {
  readonly reads: PathPatterns;
  /** What may not be read may not be changed either. */
  readonly edits: PathPatterns;
  readonly #rules: ReturnType<typeof parse>[];

  constructor(readonly lists: RuleList[] = []) {
    this.#rules = lists.flatMap(({ rules }) => rules.map(parse));
    const listsFor = (tools: RegExp) =>
      lists.map((list) => ({
        ...list,
        patterns: list.rules
          .map(parse)
          .flatMap(({ tool, pattern }) => (tools.test(tool) && (pattern ?? (tool === 'Edit' && './**'))) || []),
      }));
    this.reads = new PathPatterns(listsFor(/^Read$/));
    this.edits = new PathPatterns([...listsFor(/^Read$/), ...listsFor(EDITING)]);
  }

  get hasCommands(): boolean {
    return this.#rules.some(({ tool }) => tool === 'Bash');
  }

  /** The rule that forbids a tool altogether. */
  againstTool(name: string): string | undefined {
    const names = EDITING.test(name) ? [name, 'Edit'] : [name];
    return this.#rules.find(({ tool, pattern }) => !pattern && names.some((each) => fits(tool, each)))?.text;
  }

  /** The rule that forbids one command, whatever folder its program is called from. */
  againstCommand([program = '', ...args]: string[]): string | undefined {
    const lines = [program, path.basename(program)].map((name) => [name, ...args].join(' ').replace(/\s+/g, ' '));
    return this.#rules.find(({ tool, pattern }) => {
      if (tool !== 'Bash' || !pattern) return false;
      const spelled = pattern.replace(/:\*$/, ' *').replace(/\s+/g, ' ');
      // The shell has taken the quotes off the arguments, and `git push *` covers a bare `git push`.
      const forms = [spelled, spelled.replace(/["']/g, '')].flatMap((form) => [form, form.replace(/ \*$/, '')]);
      return forms.some((form) => lines.some((line) => fits(form, line)));
    })?.text;
  }
}
