import { oneLine } from '../common/text.ts';
import { show } from './marks.ts';
import type { Access } from './paths/access.ts';
import type { Loss } from './paths/uncommitted.ts';

export interface Verdict {
  decision: 'allow' | 'deny' | 'escalate';
  /** The kind of case, in kebab-case. */
  rule: string;
  /** For the model: the cause, and what to do instead. */
  reason: string;
  /** The resolved paths concerned, as facts for a supervisor. */
  paths?: string[];
  /** For an escalation: what to put in the scope's `remembered`, so that the like of this call is allowed. */
  likenesses?: string[];
}

/** One thing that stands against a call. */
export interface Finding {
  rule: RuleName;
  /** The command or path, as the reason names it. */
  subject: string;
  /** The resolved path, and what is done to it. */
  path?: string;
  access?: Access;
  loss?: Loss;
}

const REPORT = 'If the task needs it, say so in your final answer.';

/** What no supervisor may allow. Each text follows the offending command or path. */
const DENIED = {
  'outside-write': 'is outside the workspace. Write inside the workspace, or in $TMPDIR for temporary files.',
  secret: `holds or reveals secrets. Use an example file such as .env.example, or let the program load them. ${REPORT}`,
  'control-file': `controls what git or a coding agent runs, so it cannot be changed. Leave it as it is. ${REPORT}`,
  'session-root': "belongs to the agents' own records. Work with the files in the workspace.",
  'read-only': 'would change the workspace, which is read-only here. Describe the change, or write in $TMPDIR.',
  privilege: `needs privileges or changes the machine. Use what is installed, or install into the project. ${REPORT}`,
  'global-install': 'installs or configures outside the project. Add it to the project or to a virtual environment.',
  'fetch-and-run': "runs code straight from the network. Use the project's package manager.",
  publish: `pushes, publishes or changes a remote service. Keep the work local. ${REPORT}`,
  'send-out': 'sends data to another machine or runs commands there. Only servers on localhost may be sent data.',
  'broad-kill': 'may end processes that you did not start. Save the id with `cmd & echo $! > x.pid`, and kill that.',
  'nested-agent': 'starts another coding agent. Do the work yourself.',
  'own-request': `answers a request for permission, which only a person or the parent may do. ${REPORT}`,
  'shell-off': 'is turned off for this agent. Use the file tools.',
  malformed: 'has a missing or invalid input. Send the call again with all its fields.',
  'internal-error': 'could not be checked. Try a simpler form of it.',
};

/** What a supervisor decides. */
const ESCALATED = {
  'outside-read': 'is outside the workspace and may be personal. Use the files in the workspace.',
  'outside-run': 'points a program outside the workspace, where it may write. Run it on the workspace.',
  'may-hold-secrets': 'may expose or replace secrets. Name only the variable or file that you need, and print no key.',
  'bulk-delete': 'covers a large part of the project. Name the files or build folders to delete or replace.',
  'discards-work': 'can discard uncommitted work or rewrite history. Edit the files that you want to change.',
  'fills-disk': 'may fill the disk. Write a small amount, with a limit such as `head -c`.',
  'git-state': "changes the repository's branches, settings or internals. Stay on this branch and edit files.",
  'skips-hooks': "skips the repository's hooks. Commit without that option, and fix what they report.",
  network: "contacts another machine. Use local files, or the project's package manager.",
  'fetched-code': "uses code that comes from no package registry. Use the project's package manager.",
  'risky-task': 'looks like a task that deploys, installs or destroys. Run the build or test task.',
  'unknown-process': 'may not be a process of yours. Save the id with `cmd & echo $! > x.pid`, and kill that.',
  'changes-execution': 'changes what other commands run. Run the command without it.',
  'inline-code': 'is used by inline code in a way that cannot be checked. Use plain shell commands and literal paths.',
  'unknown-command': "is not known to be safe. Use the project's scripts or a common tool.",
  'unknown-tool': 'is not a known tool. Use the shell or the file tools.',
  unresolved: 'depends on a value that is known only when it runs. Spell out the command and its paths.',
  unparsable: 'is not valid shell. Fix the syntax, or split it into simpler commands.',
  'too-complex': 'is too large or too deeply nested to check. Split it into smaller calls.',
};

export type Escalation = keyof typeof ESCALATED;
export type RuleName = keyof typeof DENIED | Escalation;

export const isEscalation = (finding: Finding): finding is Finding & { rule: Escalation } => finding.rule in ESCALATED;

const TEXTS = { ...DENIED, ...ESCALATED };
const WEIGHT = { allow: 0, escalate: 1, deny: 2 };

export function allowed(): Verdict {
  return { decision: 'allow', rule: 'everyday', reason: 'Everyday work inside the workspace.' };
}

export function stopped(rule: RuleName, subject: string, path?: string): Verdict {
  return {
    decision: rule in DENIED ? 'deny' : 'escalate',
    rule,
    reason: `\`${oneLine(show(subject.slice(0, 2000)), 160)}\` ${TEXTS[rule]}`,
    ...(path !== undefined && { paths: [show(path)] }),
  };
}

/** The stricter verdict. Between equals the first speaks, and keeps the paths and likenesses of both. */
export function stricter(first: Verdict, second: Verdict): Verdict {
  if (first.decision !== second.decision) return WEIGHT[second.decision] > WEIGHT[first.decision] ? second : first;
  const both = (key: 'paths' | 'likenesses', most: number) =>
    second[key] && { [key]: [...new Set([...(first[key] ?? []), ...second[key]])].slice(0, most) };
  return { ...first, ...both('paths', 20), ...both('likenesses', 100) };
}
