import * as z from 'zod';

/** Models write `"5"` for 5, `"true"` for true, and null for an argument that they leave out. */
const count = z.coerce.number().int().min(0).nullish();
const flag = z.preprocess((value) => (typeof value === 'string' ? value === 'true' : value), z.boolean()).nullish();
const text = z.string().nullish();

/**
 * The tools that the server supplies, with the arguments that models know from Claude Code. `--bare` has an Edit, but
 * that one refuses a file which the model has written, or was given, until Read has shown all of it.
 */
export const SERVED_TOOLS = {
  Write: z
    .object({ file_path: z.string().min(1), content: z.string() })
    .describe('Creates a file and its folders, or replaces all of its content. For a part of a file, use Edit.'),
  Edit: z
    .object({ file_path: z.string().min(1), old_string: z.string(), new_string: z.string(), replace_all: flag })
    .describe(
      'Replaces text in a file. old_string must match exactly, without line numbers, and once unless replace_all is set.',
    ),
  Grep: z
    .object({
      pattern: z.string().describe('A regular expression, as in ripgrep.'),
      path: text.describe('A file or folder. Default: the working folder.'),
      glob: text.describe('Such as *.{ts,tsx}'),
      type: text.describe('Such as js or py'),
      output_mode: z.enum(['files_with_matches', 'content', 'count']).nullish().describe('Default: the first.'),
      '-i': flag,
      '-n': flag,
      '-A': count,
      '-B': count,
      '-C': count,
      context: count,
      multiline: flag,
      head_limit: count.describe('Lines to show. Default: 250.'),
      offset: count,
    })
    .describe('Searches the contents of files, apart from those that git ignores.'),
  Glob: z
    .object({
      pattern: z.string().describe('Such as src/**/*.ts'),
      path: text.describe('A folder. Default: the working folder.'),
    })
    .describe('Finds files by name.'),
};

export type ServedTool = keyof typeof SERVED_TOOLS;
export type InputOf<Tool extends ServedTool> = z.output<(typeof SERVED_TOOLS)[Tool]>;

export const isServed = (tool: string): tool is ServedTool => Object.hasOwn(SERVED_TOOLS, tool);

export const onlyReads = (tool: string): boolean => ['Read', 'Grep', 'Glob'].includes(tool);

/** The names of the tools that a child is offered. */
export const toolsFor = ({ readOnly, shell }: { readOnly: boolean; shell: boolean }): string[] => [
  ...['Read', 'Grep', 'Glob'],
  ...(readOnly ? [] : ['Edit', 'Write']),
  ...(shell ? ['Bash'] : []),
];

/** By what the name of an unknown tool suggests: the tool to use, and how. */
const ALTERNATIVES: [name: RegExp, tool: string, advice: string][] = [
  [/todo|plan|^task|agent/i, 'Read', 'Keep your plan in your replies, and do the work yourself.'],
  [/ask|question/i, 'Read', 'Nobody can answer: make an assumption and state it.'],
  [/web|fetch|http/i, 'Bash', 'Use curl with Bash, where the network allows it.'],
  [/edit|replace|patch/i, 'Edit', 'Use Edit, with one call for each change.'],
  [/write|create/i, 'Write', 'Use Write.'],
  [/grep|search/i, 'Grep', 'Use Grep.'],
  [/^ls$|list|glob|find/i, 'Glob', 'Use Glob.'],
  [/read|view|open|^cat$/i, 'Read', 'Use Read.'],
  [/bash|shell|exec|run|command|terminal/i, 'Bash', 'Use Bash.'],
];

/** Adds what to use instead to each of Claude Code's errors about an unknown tool. It keeps JSON text valid. */
export function withAlternatives(request: string, tools: string[]): string {
  const error = /(?<=<tool_use_error>Error: No such tool available: )([\w.:-]+)(?:[^<"\\]|\\.)*(?=<\/tool_use_error>)/g;
  return request.replace(error, (_, name: string) => {
    const [, tool = '', advice] = ALTERNATIVES.find(([pattern]) => pattern.test(name)) ?? [];
    return `${name}. ${tools.includes(tool) ? `${advice} ` : ''}Your tools are ${tools.join(', ')}.`;
  });
}
