import path from 'node:path/posix';
import { type Invocation, invocations } from './commands.ts';
import { CHECK_NAME, makeRecipes, packageScripts, type Recipes } from './task-files.ts';

const SHELLS = /^(sh|bash|zsh|dash|ksh|source|\.)$/;
const INTERPRETERS =
  /^(node|tsx|ts-node|deno|bun|python[\d.]*|pypy3?|py|ruby|perl|php|lua|Rscript|pwsh|go|elixir|java)$/;
/** With these options an interpreter checks a file's syntax or runs inline code. */
const RUNS_NO_FILE = /^(--check|-c|-e|--eval|-p|--print|-l|-n|--noexec)$/;
const TAKES_VALUE = /^(-r|--require|--import|--loader|-W|-X|-I|-o|-[a-z]+o)$/;
const FOLDER_OPTION = /^(-C|--prefix|--cwd|--dir|--directory)$/;
const PRODUCT_FOLDER = /(^|\/)(src|lib|app|bin|cmd|pkg)\//;
const ASSERTS = /\bassert|\bexpect\(|\bexit\b|\bexitCode\b|\bthrow\b|\braise\b|\bdie\b/;
const MAX_DEPTH = 8;

/** Follows a verification command through package scripts, make and shell scripts, as they were before a run. */
export class Reach {
  /** The scripts that do the checking. */
  readonly scripts = new Set<string>();
  /** The task files that were used, and how. */
  readonly tasks: { file: string; recipes: Recipes }[] = [];
  readonly programs = new Set<string>();
  readonly #read: (file: string) => Promise<string | undefined>;
  readonly #edited: Set<string>;
  readonly #workspace: string;
  readonly #seen = new Set<string>();

  constructor(read: (file: string) => Promise<string | undefined>, edited: Set<string>, workspace: string) {
    this.#read = read;
    this.#edited = edited;
    this.#workspace = workspace;
  }

  async follow(script: string, cwd = '.', depth = 0): Promise<void> {
    if (depth > MAX_DEPTH || this.#seen.has(`${cwd}\0${script}`)) return;
    this.#seen.add(`${cwd}\0${script}`);
    for (const invocation of invocations(script, cwd)) await this.#invoke(invocation, depth + 1);
  }

  async #invoke(invocation: Invocation, depth: number): Promise<void> {
    const [command = '', ...args] = invocation.words;
    const program = path.basename(command);
    this.programs.add(program);
    if (/^(npm|pnpm|yarn|bun|composer|run-s|run-p|npm-run-all)$/.test(program))
      await this.#package(program, invocation, depth);
    if (/^(g?make|just)$/.test(program)) return this.#make(program, invocation, depth);
    const isShell = SHELLS.test(program);
    if (!isShell && !INTERPRETERS.test(program)) {
      if (command.includes('/')) await this.#script(command, invocation, depth);
      return;
    }
    for (const [n, arg] of args.entries()) {
      const next = args[n + 1] ?? '';
      if (isShell && /^-[a-z]*c$/.test(arg)) return this.follow(next, invocation.cwd, depth);
      if (isShell ? arg === '-n' : RUNS_NO_FILE.test(arg)) return;
      if (arg === '-m') {
        this.programs.add(next);
        return this.#script(`${next.replaceAll('.', '/')}.py`, invocation, depth);
      }
      if (arg.startsWith('-') || arg === 'run' || TAKES_VALUE.test(args[n - 1] ?? '')) continue;
      return this.#script(arg, invocation, depth, isShell);
    }
  }

  /** A file that is run is a check, unless it looks like the program under test. */
  async #script(name: string, { cwd, examined }: Invocation, depth: number, byShell = false): Promise<void> {
    const nearby = name.replace(/^(\$\(dirname [^)]*\)|\$\{?\w+\}?)\//, '');
    const file = this.#resolve(cwd, nearby);
    const named = CHECK_NAME.test(path.basename(file)) && !/(^|\/)(src|lib)\//.test(file);
    if (!named && (examined || PRODUCT_FOLDER.test(file))) return;
    const mayBeShell = byShell || /^(\.(ba)?sh)?$/.test(path.extname(file));
    const text = mayBeShell || this.#edited.has(file) ? await this.#read(file) : undefined;
    if (text === undefined) return;
    const isShell = byShell || (mayBeShell && !/^#!.*\b(node|python|ruby|perl)|\0/.test(text));
    if (named || isShell || ASSERTS.test(text)) this.scripts.add(file);
    if (!isShell) return;
    await this.follow(text, cwd, depth);
    // Scripts often name their neighbours from their own folder.
    if (/dirname|BASH_SOURCE/.test(text)) await this.follow(text, path.dirname(file), depth);
  }

  async #package(program: string, invocation: Invocation, depth: number): Promise<void> {
    const { cwd, operands } = this.#arguments(invocation, /^(-w|--workspace|--filter|-F)$/);
    const names = operands
      .filter((word) => !/^run(-script)?$/.test(word))
      .map((word) => (word === 't' ? 'test' : word));
    const manifest = program === 'composer' ? 'composer.json' : 'package.json';
    const files = new Set([this.#resolve(cwd, manifest)]);
    const spreads = invocation.words.some((word) =>
      /^(-w|-ws|--workspaces?|-r|--recursive|--filter|-F)(=|$)/.test(word),
    );
    if (spreads) for (const file of this.#edited) if (path.basename(file) === manifest) files.add(file);
    for (const name of program.includes('-') ? names : names.slice(0, 1)) {
      this.programs.add(name);
      for (const file of files) await this.#task(file, packageScripts(name), path.dirname(file), depth);
    }
  }

  async #make(program: string, invocation: Invocation, depth: number): Promise<void> {
    const { cwd, operands } = this.#arguments(invocation, /^(-f|--file)$/);
    const given = invocation.words.find((_, n) => /^(-f|--file)$/.test(invocation.words[n - 1] ?? ''));
    const usual = program === 'just' ? ['justfile', 'Justfile'] : ['GNUmakefile', 'makefile', 'Makefile'];
    const recipes = makeRecipes(operands.filter((word) => !/=|^\d+$/.test(word)));
    for (const name of given ? [given] : usual) await this.#task(this.#resolve(cwd, name), recipes, cwd, depth);
  }

  async #task(file: string, recipes: Recipes, cwd: string, depth: number): Promise<void> {
    const text = await this.#read(file);
    if (text === undefined) return;
    this.tasks.push({ file, recipes });
    for (const recipe of recipes(text)) await this.follow(recipe.replace(/^[-+]/, ''), cwd, depth);
  }

  /** A task runner's folder and its arguments other than options. */
  #arguments({ words, cwd }: Invocation, takesValue: RegExp): { cwd: string; operands: string[] } {
    const args = words
      .slice(1)
      .flatMap((word) => (/^--(prefix|cwd|dir|directory)=/.test(word) ? word.split('=') : [word]));
    const after = (pattern: RegExp, n: number) => pattern.test(args[n - 1] ?? '');
    return {
      cwd: this.#resolve(cwd, args.find((_, n) => after(FOLDER_OPTION, n)) ?? '.'),
      operands: args.filter((arg, n) => !arg.startsWith('-') && !after(FOLDER_OPTION, n) && !after(takesValue, n)),
    };
  }

  #resolve(cwd: string, name: string): string {
    return path.relative(this.#workspace, path.resolve(this.#workspace, cwd, name)) || '.';
  }
}
