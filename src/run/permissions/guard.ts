import { lstatSync } from 'node:fs';
import path from 'node:path';
import type { Project } from '../../changes/survey.ts';
import { logFailure } from '../../common/debug.ts';
import { attempt } from '../../common/files.ts';
import { judge, type Scope, type Verdict } from '../../guard/judge.ts';
import type { Confined, Uncommitted } from '../../guard/scope.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Settings } from '../../settings/settings.ts';
import type { Routes } from '../site/network.ts';
import { findUncommitted } from './uncommitted.ts';

/** Where an agent works, or would. */
export interface Workplace {
  scope: Scope;
  sandbox: Pick<Sandbox, 'kind'>;
  routes?: Pick<Routes, 'hosts'>;
  /** Why the user's deny rules forbid a call, if they do. */
  denialOf(call: { tool: string; input: unknown }): string | undefined;
  /** `root` is the project's top folder as the agent sees it, and `tree` is where that is on disk. */
  copy?: { project: Project; root: string; tree?: string };
}

/** The guard, with the policy that these settings give this place. */
export function guardFor(settings: Settings, place: Workplace) {
  const { copy, sandbox } = place;
  const isOpen = settings.network.includes('open');
  let uncommitted: Uncommitted | undefined;

  async function askGit({ project, root, tree }: NonNullable<typeof copy>): Promise<Uncommitted> {
    const { changed, added } = await findUncommitted(project.git, project.root, tree);
    const asSeen = (file: string) => path.join(root, file);
    return { changed: changed.map(asSeen), added: added.map(asSeen) };
  }

  return async (call: { tool: string; input: unknown }, remembered: string[] = []): Promise<Verdict> => {
    const { scope } = place;
    const denial = place.denialOf(call);
    if (denial) return { decision: 'deny', rule: 'deny-rule', reason: denial };
    // Without a sandbox, only the guard keeps a workspace read-only, so nothing turns it off or overrules it.
    if (scope.readOnly && sandbox.kind === 'none') {
      const verdict = judge(call, scope);
      return verdict.decision === 'escalate' ? { ...verdict, decision: 'deny' } : verdict;
    }
    if (settings.supervisor === 'off') return { decision: 'allow', rule: 'off', reason: 'The guard is off.' };
    const approved = { ...scope, allow: settings.allow, remembered };
    if (!copy || sandbox.kind === 'none' || isOpen) return judge(call, approved);

    // In a run, the answer may have changed since the last call.
    if (copy.tree) uncommitted = undefined;
    let needsGit = false;
    const confined: Confined = {
      reachesServices: settings.network.length > 0 || Boolean(place.routes?.hosts.remembered.length),
      ownProcesses: sandbox.kind === 'bubblewrap',
      isUsers: (file) =>
        attempt(() => lstatSync(path.join(copy.project.root, path.relative(copy.root, file)))) !== undefined,
      uncommitted() {
        needsGit = !uncommitted;
        return uncommitted;
      },
    };
    const verdict = judge(call, { ...approved, confined });
    if (!needsGit || verdict.decision === 'deny') return verdict;
    uncommitted = (await askGit(copy).catch(logFailure('finding uncommitted work'))) ?? undefined;
    return judge(call, { ...approved, confined });
  };
}
