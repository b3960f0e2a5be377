import { wordSet } from '../../common/words.ts';
import type { RuleName } from '../verdict.ts';
import { checkArguments } from './arguments.ts';
import { always, byName, type Call, type Rule } from './call.ts';
import { checkTask } from './tasks.ts';

/** Judges what follows a verb. */
export type Verb = (call: Call, rest: string[]) => unknown;

export const works: Verb = (call) => checkArguments(call);

/** Options of package managers whose value is a package or a folder. */
export const SELECTORS = '-w --workspace -F --filter -C --dir --prefix --cwd -p --package';

/** A rehearsal changes nothing, but may still contact the service. */
export const publish: Rule = (call) =>
  call.flag(
    call.args.some((arg) => /^--(dry-?run(=client|=server|=true)?|syntax-check)$/.test(arg)) ? 'network' : 'publish',
  );

/** A verb with verbs of its own, of which only those in `harmless` are everyday. */
export const only =
  (harmless: string, rule: RuleName): Verb =>
  (call, [first = '']) =>
    wordSet(harmless).has(first) ? checkArguments(call) : call.flag(rule);

/** A program that is driven by verbs. `other` judges a verb that the table lacks, and `bare` a call without one. */
export function verbs(table: Record<string, Verb>, other: Verb = always('unknown-command'), bare = works): Rule {
  const known = byName<Verb>({ 'help version': works, ...table });
  return (call) => {
    const { args } = call;
    let unknown: number | undefined;
    let judged = false;
    let output: unknown;
    for (let at = 0; at < args.length && args[at] !== '--'; at++) {
      const arg = args[at] ?? '';
      if (/^[-+]/.test(arg)) continue;
      const verb = known.get(arg);
      if (verb) output = verb(call, args.slice(at + 1));
      else unknown = at;
      if (!verb && call.args[at - 1]?.startsWith('-') && !wordSet(SELECTORS).has(call.args[at - 1] ?? ''))
        checkTask(call, arg);
      judged ||= verb !== undefined;
      // After an option, a word may be that option's value, with the real verb still to come.
      if (!/^-[^=]*$/.test(args[at - 1] ?? '') || /^(run|run-script|exec|x|dlx|task)$/.test(arg)) break;
    }
    if (judged) return output;
    return unknown === undefined ? bare(call, []) : other(call, args.slice(unknown));
  };
}
