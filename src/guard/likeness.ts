import { shortHash } from '../common/hash.ts';
import type { Call } from './commands/call.ts';
import { isOpaque } from './marks.ts';
import type { Finding } from './verdict.ts';

/** Whether a command starts with all the words of a prefix. */
export function startsWith(argv: readonly string[], prefix: string): boolean {
  const words = (prefix.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/(["'])(.*?)\1/g, '$2'));
  return words.length > 0 && words.every((word, at) => argv[at] === word);
}

/**
 * What two escalations share when allowing one allows the other: the same use of a path, the same unknown program or
 * subcommand, or else the same command in the same folder.
 */
function traits({ rule, subject, path, access }: Finding, call: Call | undefined): (string | undefined)[] {
  if (path !== undefined) return [access, path];
  if (!call) return [subject];
  const [program] = call.argv;
  if (rule === 'unknown-command')
    return call.knows(call.name)
      ? call.argv.slice(0, call.args.findIndex((arg) => !arg.startsWith('-')) + 2)
      : [program];
  return [call.cwd, call.stdin, ...call.argv];
}

/** A hash, as it is stored and a command may hold a secret. What is not known stands only for the same `input`. */
export function likenessOf(finding: Finding, call: Call | undefined, input: unknown): string {
  const shared = traits(finding, call);
  const isExact = isOpaque(shared.join()) || /^(unparsable|too-complex|unresolved)$/.test(finding.rule);
  return shortHash(JSON.stringify([finding.rule, isExact ? input : shared]), 32);
}
