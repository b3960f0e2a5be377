import path from 'node:path';
import * as z from 'zod';
import type { InputOf } from '../../child/tools.ts';
import { isInside } from '../../common/paths.ts';
import { head, tryJson } from '../../common/text.ts';
import type { Errand } from './errands.ts';

const GREP_LINES = 250;
const GLOB_LINES = 200;
const LONGEST_LINE = 500;
const MOST_CHARACTERS = 25_000;

/**
 * Searches the file or folder `$1`, and prints first the folder that the results are relative to. Claude Code is ripgrep
 * when it is called by that name, unless a wrapper script stands in between.
 */
const RIPGREP = `target=$1; shift
if [ -d "$target" ]; then cd "$target" || exit 2; target=.
elif [ -f "$target" ]; then cd "\${target%/*}/" || exit 2; target=./\${target##*/}
else echo "$target does not exist." >&2; exit 2; fi
printf '%s\\0' "$PWD"
case $(exec -a rg "$0" --version 2>/dev/null) in ripgrep*) program=$0 ;; *) program=rg ;; esac
exec -a rg "$program" --no-config --no-messages --hidden "$@" --glob '!.git' -- "$target"`;

export interface SearchParts {
  errand: Errand;
  cwd: string;
  /** Makes a path from the model absolute. */
  resolve(file: string): string;
  /** Whether the search may show this file. */
  mayShow(file: string): Promise<boolean>;
  redact(text: string): string;
}

const matchLine = z.object({
  type: z.enum(['match', 'context']),
  data: z.object({
    path: z.object({ text: z.string() }),
    lines: z.object({ text: z.string().optional(), bytes: z.string().optional() }),
    line_number: z.number(),
  }),
});
type Match = z.output<typeof matchLine>;

async function ripgrep({ errand }: SearchParts, target: string, args: string[]) {
  const { code, output, complaint, isCut } = await errand(RIPGREP, [target, ...args]);
  if (code > 0 && complaint && !isCut) throw new Error(`The search failed: ${complaint}`);
  const end = output.indexOf('\0');
  return { folder: output.toString('utf8', 0, end), found: output.toString('utf8', end + 1), isCut };
}

/** One page of the lines that `linesOf` gives for each file that may be shown. */
async function page(
  { cwd, mayShow, redact }: SearchParts,
  { files, isCut }: { files: string[]; isCut: boolean },
  linesOf: (file: string, name: string) => string[],
  { offset, limit }: { offset: number; limit: number },
): Promise<string> {
  const shown: string[] = [];
  let [passed, room] = [0, MOST_CHARACTERS];
  for (const file of files.sort()) {
    if (!(await mayShow(file))) continue;
    for (const line of linesOf(file, isInside(cwd, file) ? path.relative(cwd, file) : file)) {
      if (passed++ < offset) continue;
      if (shown.length >= limit || room <= 0) return `${shown.join('\n')}\n(There is more. Narrow the search.)`;
      // A secret that is cut in two might no longer be recognised.
      shown.push(line.length > LONGEST_LINE ? head(redact(line), LONGEST_LINE) : line);
      room -= Math.min(line.length, LONGEST_LINE);
    }
  }
  const result = shown.join('\n') || 'Nothing found.';
  return isCut ? `${result}\n(The search was too large to finish. Narrow it.)` : result;
}

export async function grep(parts: SearchParts, input: InputOf<'Grep'>): Promise<string> {
  const mode = input.output_mode ?? 'files_with_matches';
  const around = input['-C'] ?? input.context ?? 0;
  const globs = input.glob?.match(/(?:\{[^}]*\}|[^\s,])+/g) ?? [];
  const { folder, found, isCut } = await ripgrep(parts, parts.resolve(input.path || '.'), [
    '--json',
    '--crlf',
    `--regexp=${input.pattern}`,
    ...globs.map((glob) => `--glob=${glob.replace(/^\.\//, '/')}`),
    ...(input.type ? [`--type=${input.type}`] : []),
    ...(input['-i'] ? ['--ignore-case'] : []),
    ...(input.multiline ? ['--multiline', '--multiline-dotall'] : []),
    ...(mode === 'files_with_matches' ? ['--max-count=1'] : []),
    ...(mode === 'content' ? [`-A${input['-A'] ?? around}`, `-B${input['-B'] ?? around}`] : []),
  ]);
  const matches = new Map<string, Match[]>();
  for (const line of found.split('\n')) {
    const { data: match } = matchLine.safeParse(tryJson(line));
    if (!match) continue;
    const file = path.join(folder, match.data.path.text);
    if (!matches.get(file)?.push(match)) matches.set(file, [match]);
  }
  const linesOf = (file: string, name: string) => {
    const inFile = matches.get(file) ?? [];
    if (mode !== 'content') return [mode === 'count' ? `${name}:${inFile.length}` : name];
    return inFile.flatMap(({ type, data: { lines, line_number } }) =>
      (lines.text ?? Buffer.from(lines.bytes ?? '', 'base64').toString())
        .replace(/\r?\n$/, '')
        .split(/\r?\n/)
        .map((text, at) => [name, ...(input['-n'] === false ? [] : [line_number + at]), text])
        .map((fields) => fields.join(type === 'match' ? ':' : '-')),
    );
  };
  const limit = input.head_limit === 0 ? Infinity : (input.head_limit ?? GREP_LINES);
  return page(parts, { files: [...matches.keys()], isCut }, linesOf, { offset: input.offset ?? 0, limit });
}

/** Looks among ignored files only when no other fits, or `**` would bury the project under its dependencies. */
export async function glob(parts: SearchParts, input: InputOf<'Glob'>): Promise<string> {
  const [, base = '', rest = ''] = /^((?:[^*?[{/]*\/)*)(.*)$/s.exec(input.pattern) ?? [];
  const target = /^[/~]/.test(base) ? parts.resolve(base) : path.resolve(parts.resolve(input.path || '.'), base);
  const args = ['--files', '--null', `--glob=${base ? '/' : ''}${rest || '**'}`];
  let result = await ripgrep(parts, target, args);
  if (!result.found) result = await ripgrep(parts, target, [...args, '--no-ignore']);
  const { folder, found, isCut } = result;
  const names = found.split('\0').slice(0, -1);
  const files = names.map((name) => path.join(folder, name));
  return page(parts, { files, isCut }, (_, name) => [name], { offset: 0, limit: GLOB_LINES });
}
