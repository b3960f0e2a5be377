import { text } from 'node:stream/consumers';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Agents } from '../agents/index.ts';
import { Refusal } from '../common/errors.ts';
import { typedPath } from '../common/paths.ts';
import type { Settings } from '../settings/settings.ts';

export const EXIT = {
  completed: 0,
  failed: 1,
  refused: 2,
  completed_unverified: 3,
  cancelled: 4,
  working: 5,
  awaiting_permission: 6,
} as const;

/** What a command works with. */
export interface Cli {
  settings: Settings;
  /** The command that runs this program. */
  self: string[];
  agents(): Agents;
  readonly json: boolean;
  /** Prints `value` as JSON under `--json`, and otherwise the text for people. */
  output(value: object, forPeople: () => string): void;
}

/** Adds commands to the program. */
export type Commands = (program: Command, cli: Cli) => void;

export const wholeNumber = (least: number) => (value: string) => {
  if (/^-?\d+$/.test(value.trim()) && Number(value) >= least) return Number(value);
  throw new InvalidArgumentError(`It must be a whole number${Number.isFinite(least) ? `, ${least} or more` : ''}.`);
};

export const oneOf = (choices: readonly string[]) => (value: string) => {
  if (choices.includes(value.toLowerCase())) return value.toLowerCase();
  throw new InvalidArgumentError(`It must be one of ${choices.join(', ')}.`);
};

/** On a command line, a relative path starts from the current folder. */
export const workspaceOption = ({ settings }: Cli) =>
  new Option('-w, --workspace <folder>', 'the project folder (default: GSA_WORKSPACE, or this folder)').argParser(
    (value) => typedPath(value, settings.home, settings.cwd),
  );

/** The words given, or stdin when there are none or only `-`. */
export async function textFrom(words: string[], what: string): Promise<string> {
  if (words.length === 0 && process.stdin.isTTY)
    throw new Refusal(`No ${what} was given. Pass it as an argument or on stdin.`);
  return words.length === 0 || words.join() === '-' ? text(process.stdin) : words.join(' ');
}
