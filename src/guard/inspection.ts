import { Budget } from './budget.ts';
import type { Call } from './commands/call.ts';
import { isHarmless } from './confined.ts';
import { likenessOf, startsWith } from './likeness.ts';
import { contentMark, ENDLESS } from './marks.ts';
import { type Access, assess } from './paths/access.ts';
import { Disk } from './paths/disk.ts';
import { Zones } from './paths/zones.ts';
import type { Scope } from './scope.ts';
import { allowed, type Finding, isEscalation, type RuleName, stopped, stricter, type Verdict } from './verdict.ts';

/** The judging of one tool call: what it knows of the disk, and the strictest finding so far. */
export class Inspection {
  readonly budget = new Budget();
  readonly scope: Scope;
  readonly disk: Disk;
  readonly zones: Zones;
  verdict: Verdict = allowed();
  /** Whether an earlier command may have put new files in git's index. */
  hasStaged = false;
  readonly input: unknown;
  /** The command that is being judged, after those that started it. */
  readonly #calls: Call[] = [];

  constructor(scope: Scope, input: unknown) {
    this.scope = scope;
    this.input = input;
    this.disk = new Disk(scope, this.budget);
    this.zones = new Zones(scope, this.disk);
  }

  /** Puts what `work` finds down to this command. */
  judging<T>(call: Call, work: () => T): T {
    this.#calls.push(call);
    try {
      return work();
    } finally {
      this.#calls.pop();
    }
  }

  /** Whether the user has allowed the command that is being judged, or one that started it. */
  get isPreapproved(): boolean {
    return this.scope.allow?.some((prefix) => this.#calls.some(({ argv }) => startsWith(argv, prefix))) ?? false;
  }

  /** Adds a finding to the verdict. False if it was an escalation that is waived here. */
  report(finding: Finding): boolean {
    const verdict = stopped(finding.rule, finding.subject, finding.path);
    if (isEscalation(finding)) {
      if (this.isPreapproved || isHarmless(finding, this)) return false;
      const likeness = likenessOf(finding, this.#calls.at(-1), this.input);
      if (this.scope.remembered?.includes(likeness)) return false;
      verdict.likenesses = [likeness];
    }
    this.verdict = stricter(this.verdict, verdict);
    return true;
  }

  flag(rule: RuleName, subject: string, path?: string): void {
    this.report({ rule, subject, path });
  }

  /** Judges what a command leaves in a resolved file, and notes it for later commands. */
  store(file: string, content: string, append = false): void {
    if (!append && content.includes(contentMark('git', file)))
      this.report({ rule: 'discards-work', subject: file, path: file, loss: { kinds: ['changed'], paths: [file] } });
    if (content.includes(ENDLESS) && !file.startsWith('/dev/')) this.flag('fills-disk', file, file);
    this.disk.noteContent(file, content, append);
  }

  /** Judges one use of a path, which may hold marks. */
  touch(access: Access, spelled: string, cwd: string): void {
    this.scope.onPath?.(this, access, spelled, cwd);
    for (const finding of assess(this, access, spelled, cwd)) this.report({ ...finding, subject: spelled, access });
    if (access === 'use' && this.disk.isFetched(spelled, cwd)) this.flag('fetched-code', spelled);
  }
}
