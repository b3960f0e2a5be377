import { guardFor } from '../permissions/guard.ts';
import type { Run } from '../run.ts';
import type { Machine } from '../site/machine.ts';
import type { Site } from '../site/site.ts';
import { errandsAt } from './errands.ts';
import { resolveAt } from './served.ts';

const MOST_FILES = 40;
const FILE_BYTES = 40_000;
const BUDGET = 80_000;

/** Prints a line for each file: why it has no contents, or `=` and the first `$1` bytes in base64. */
const READ = `bytes=$1; shift
for file; do
  if [ -d "$file" ]; then echo 'is a folder'
  elif [ ! -e "$file" ]; then echo 'does not exist'
  elif [ ! -f "$file" ] || [ ! -r "$file" ]; then echo 'cannot be read'
  else printf =; head -c "$bytes" "$file" | base64 | tr -d '\\n'; echo; fi
done`;

/** The run's `files`, as the agent sees them. */
export const namedPaths = (run: Run, site: Site): string[] =>
  run.files.map((file) => resolveAt(site, site.localise(file)));

/** The contents of the run's `files` for its first message, as the agent has them and as far as it may read them. */
export async function namedFiles(machine: Machine, run: Run, site: Site): Promise<string[]> {
  const policy = guardFor(machine.settings, site);
  const files = [...new Set(namedPaths(run, site))].slice(0, MOST_FILES);
  const allowed: string[] = [];
  for (const file_path of files) {
    if ((await policy({ tool: 'Read', input: { file_path } })).decision === 'allow') allowed.push(file_path);
  }
  const errand = errandsAt(machine, site, run.signal);
  const read = allowed.length > 0 ? await errand(READ, [String(FILE_BYTES + 1), ...allowed]) : undefined;
  const lines = read?.output.toString().split('\n') ?? [];
  let room = BUDGET;

  return files.map((file) => {
    if (!allowed.includes(file)) return `${file} is withheld by the guard.`;
    const line = lines[allowed.indexOf(file)] || 'cannot be read';
    if (!line.startsWith('=')) return `${file} ${line}.`;
    const bytes = Buffer.from(line.slice(1), 'base64');
    if (bytes.includes(0)) return `${file} is a binary file.`;
    if (bytes.length > Math.min(FILE_BYTES, room)) return `${file} is too large to include. Read what you need of it.`;
    room -= bytes.length;
    return `Contents of ${file}, which you need not read again:\n<file>\n${run.clean(bytes.toString())}\n</file>`;
  });
}
