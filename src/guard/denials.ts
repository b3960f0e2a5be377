import path from 'node:path';
import type { DenyRules } from '../denials/rules.ts';
import { judge } from './judge.ts';
import { isOpaque, show } from './marks.ts';
import type { Scope } from './scope.ts';

const ADVICE = 'Do not work around that. If the task needs it, say so in your final answer.';
/** The guard refuses these without looking at the command that follows. */
const AS_ANOTHER_USER = /^(sudo|doas|pkexec|runuser)$/;
const GIT_OPTIONS = /^(?:(?:-[Cc]\0[^\0]*|-[^\0]*)\0)*/;

/** The ways in which a rule may spell a command. */
function spellings(argv: string[]): string[][] {
  const [program = '', ...args] = argv;
  const name = path.basename(program);
  if (AS_ANOTHER_USER.test(name)) return argv.map((_, at) => argv.slice(at));
  return name === 'git' ? [argv, [name, ...args.join('\0').replace(GIT_OPTIONS, '').split('\0')]] : [argv];
}

/**
 * Why the user's deny rules forbid a call, if they do. It follows the guard through the call and heeds none of its
 * verdicts, so the answer is the same under any policy. `original` turns a path in a clone into the project's.
 */
export function denialOf(
  call: { tool: string; input: unknown },
  scope: Scope,
  rules: DenyRules,
  original: (file: string) => string = (file) => file,
): string | undefined {
  if (rules.lists.length === 0) return undefined;
  let denial: string | undefined;
  const byRule = (rule?: string) => {
    denial ??= rule && `The user's settings deny \`${rule}\`. ${ADVICE}`;
  };
  const byPath = (verb: 'reads' | 'edits', file: string) => {
    if (rules[verb].covers(original(file))) denial ??= `The user's settings deny ${verb} of \`${file}\`. ${ADVICE}`;
  };
  byRule(rules.againstTool(call.tool));
  const { command } = (call.input ?? {}) as { command?: unknown };
  if (typeof command === 'string') byRule(rules.againstCommand(command.trim().split(' ')));

  const { rule } = judge(call, {
    ...scope,
    onCommand({ argv, name, args, cwd }) {
      for (const spelling of spellings(argv.map(show))) byRule(rules.againstCommand(spelling));
      if (name !== 'git' || !args.some((arg) => /^(show|cat-file|diff|grep|archive)$/.test(arg))) return;
      for (const file of args.flatMap((arg) => /^[^-:\s]*(?::\d)?:(.+)/.exec(arg)?.[1] ?? [])) {
        for (const folder of [cwd, scope.workspace]) byPath('reads', path.resolve(folder, file));
      }
    },
    onPath({ disk }, access, spelled, cwd) {
      if (/^(stat|list|walk)$/.test(access) || !spelled || isOpaque(spelled)) return;
      // Both the name of a link and its target count, unless only the link goes.
      const places = (/move$/.test(access) ? [false] : [false, true]).flatMap((last) =>
        disk.places(spelled, cwd, last),
      );
      for (const place of places) byPath(/^(read|use)$/.test(access) ? 'reads' : 'edits', show(place.path));
    },
  });
  if (rules.hasCommands && /^(too-complex|unparsable|internal-error)$/.test(rule)) {
    denial ??= "This call cannot be checked against the user's deny rules. Split it into simpler commands.";
  }
  return denial;
}
