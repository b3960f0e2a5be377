import path from 'node:path';
import { words } from '../../common/words.ts';
import type { Inspection } from '../inspection.ts';
import type { Access } from '../paths/access.ts';
import type { Loss } from '../paths/uncommitted.ts';
import type { RuleName } from '../verdict.ts';

/** How one command starts another. */
export interface RunOptions {
  cwd?: string;
  env?: [name: string, value: string][];
  stdin?: string;
  /** `$0`, `$1` and so on, for shell text. */
  args?: string[];
  /** The text runs in this shell, and sees the variables that were not exported too. */
  sameShell?: boolean;
}

interface Host {
  variable(name: string): string | undefined;
  call(argv: string[], runOptions: RunOptions): Call;
  knows(program: string): boolean;
  run(call: Call): string;
  lookInside(call: Call): void;
  shell(text: string, runOptions: RunOptions): string;
}

/** Judges one kind of command. It returns what the command prints, if more is known than nothing. */
export type Rule = (call: Call) => unknown;

/** Rules by program. A key lists the programs that share the rule. */
export type Rules = Record<string, Rule>;

export function byName<T>(table: Record<string, T>): Map<string, T> {
  return new Map(Object.entries(table).flatMap(([names, entry]) => words(names).map((name) => [name, entry] as const)));
}

/** A rule that stops a program whatever its arguments. */
export const always =
  (rule: RuleName): Rule =>
  (call) =>
    call.flag(rule);

/** One command with its arguments expanded, as the rules see it. */
export class Call {
  readonly inspection: Inspection;
  readonly argv: string[];
  /** The program without its folder, in lower case because some file systems ignore case. */
  readonly name: string;
  readonly args: string[];
  readonly cwd: string;
  readonly stdin: string | undefined;
  /** How a verdict names the command. A call with other arguments keeps the name of the one that it came from. */
  #shown: string;
  readonly #host: Host;

  constructor(inspection: Inspection, argv: string[], cwd: string, stdin: string | undefined, host: Host) {
    inspection.budget.spend(1 + argv.length / 10);
    this.inspection = inspection;
    this.argv = argv;
    this.name = path.basename(argv[0] ?? '').toLowerCase();
    this.args = argv.slice(1);
    this.cwd = cwd;
    this.stdin = stdin;
    this.#shown = argv.slice(0, 12).join(' ');
    this.#host = host;
  }

  flag(rule: RuleName, subject = this.#shown): undefined {
    const stands = this.inspection.report({ rule, subject });
    // No supervisor will see this program's arguments, so they must not hide a denial.
    if (!stands && rule === 'unknown-command') this.#host.lookInside(this);
  }

  /** Flags a command that may throw uncommitted work away. */
  risks(loss: Loss, rule: 'discards-work' | 'git-state' = 'discards-work'): undefined {
    this.inspection.report({ rule, subject: this.#shown, loss });
  }

  touch(access: Access, paths: string | readonly string[]): undefined {
    for (const spelled of [paths].flat()) this.inspection.touch(access, spelled, this.cwd);
  }

  resolve(spelled: string, followLast = true): string {
    return this.inspection.disk.resolve(spelled, this.cwd, followLast);
  }

  /** What an earlier command of this tool call put in a file. */
  written(file: string): string | undefined {
    return this.inspection.disk.written(this.resolve(file));
  }

  variable(name: string): string | undefined {
    return this.#host.variable(name);
  }

  /** Whether there is a rule for a program. */
  knows(program: string): boolean {
    return this.#host.knows(program);
  }

  /** The same command as seen from another folder, or with other arguments. */
  with(runOptions: RunOptions, args = this.args): Call {
    const call = this.#host.call([this.argv[0] ?? '', ...args], runOptions);
    call.#shown = this.#shown;
    return call;
  }

  /** Judges a command that this one starts, and returns what it prints. */
  run(argv: string[], runOptions: RunOptions = {}): string {
    return argv.length > 0 ? this.#host.run(this.#host.call(argv, runOptions)) : '';
  }

  /** Judges text that this command hands to a new shell, and returns what it prints. */
  shell(text: string, runOptions: RunOptions = {}): string {
    return this.#host.shell(text, runOptions);
  }
}
