import { readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { namesIn } from '../common/files.ts';
import { head } from '../common/text.ts';

const LONGEST = 200_000;

/**
 * The workspace's CLAUDE.md, else its AGENTS.md, with the files that it imports on lines of their own (`@AGENTS.md`).
 * `mayRead` keeps a link or an import from handing the provider a file that the child could not read itself.
 */
export function projectInstructions(folder: string, mayRead: (file: string) => boolean): string | undefined {
  const read = (name: string) => {
    const file = path.resolve(folder, name);
    try {
      return statSync(file).isFile() && mayRead(file) ? new TextDecoder().decode(readFileSync(file)).trim() : undefined;
    } catch {
      return undefined;
    }
  };
  const names = namesIn(folder).sort();
  const text = ['claude.md', 'agents.md']
    .flatMap((wanted) => names.filter((name) => name.toLowerCase() === wanted))
    .map(read)
    .find(Boolean);
  return (
    text &&
    head(
      text.replace(/^@(\S+)[ \t]*$/gm, (line, name: string) => read(name) ?? line),
      LONGEST,
    )
  );
}
