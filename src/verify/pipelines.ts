import { forEachChild, parse, type SyntaxNode } from 'unbash';

/** As bash reports a death by SIGPIPE. */
const BROKEN_PIPE = 141;
/** Enough for any test run, and soon reached by `yes`. */
const DRAIN = 'head -c 67108864 >/dev/null';
const NEVER_ENDS = /\b(?:tail|logs|journalctl)\b[^|]* (?:-\w*[fF]|--follow)|\b(?:while|until|ping|watch)\b/;

/**
 * Under `pipefail`, a reader that stops early, such as `grep -q`, would fail whatever writes to it. So each reader is
 * followed by one that takes the rest, and the writer ends with its own status. A writer that never ends is cut off,
 * which then does not count as a failure.
 */
export function withPatientReaders(script: string): string {
  const insertions: [at: number, text: string][] = [];
  const visit = (node: SyntaxNode): void => {
    // Text in backquotes has lost its escapes, so positions in it do not hold.
    if (node.type === 'CommandExpansion' && script[node.pos] === '`') return;
    const stages = node.type === 'Pipeline' && node.commands.length > 1 ? node.commands : [];
    if (stages.length === 0) forEachChild(node, visit);
    for (const [index, stage] of stages.entries()) {
      const drains = index > 0 && !NEVER_ENDS.test(script.slice(node.pos, stage.pos));
      const status = index < stages.length - 1 ? `$((gsa_status == ${BROKEN_PIPE} ? 0 : gsa_status))` : '$gsa_status';
      // A trap also runs after `exit`, and leaves `set -e` as it is.
      insertions.push([stage.pos, `( trap 'gsa_status=$?; ${drains ? `${DRAIN}; ` : ''}exit ${status}' EXIT; ( `]);
      visit(stage);
      insertions.push([stage.end, ' ) )']);
    }
  };
  const parsed = parse(script);
  if (parsed.errors?.length) return script;
  visit(parsed);
  return insertions
    .toSorted(([a], [b]) => a - b)
    .reduceRight((text, [at, inserted]) => text.slice(0, at) + inserted + text.slice(at), script);
}
