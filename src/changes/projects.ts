import path from 'node:path';
import { isInside, realPath } from '../common/paths.ts';
import { pathFolders, requireProgram } from '../common/programs.ts';
import { Git } from '../git/git.ts';
import { hiddenPlaces } from '../sandbox/hidden.ts';
import type { Settings } from '../settings/settings.ts';
import type { Store } from '../store/store.ts';
import { AgentChanges } from './agent-changes.ts';
import { toRaw } from './raw-path.ts';
import { type Project, projectRoot } from './survey.ts';

export const findGit = (folders: string[]): string =>
  requireProgram('git', folders, 'It tracks changes, also in folders that are not repositories.');

/** Opens workspaces, and the changes that agents have made to them. */
export class Projects {
  constructor(
    private readonly settings: Settings,
    private readonly store: Store,
  ) {}

  changesOf(agent: AgentChanges['agent']): AgentChanges {
    return new AgentChanges(this.store, this.#git(agent.workspace), agent);
  }

  async open(workspace: string): Promise<Project> {
    const { home, sessionRoot, writable, env } = this.settings;
    const git = this.#git(workspace);
    const root = await projectRoot(git, workspace, home);
    // The sandbox mounts something of its own at each of these.
    const hidden = hiddenPlaces({ home, sessionRoot, workspace, serverEnv: env }).requests.map((rule) => rule.path);
    const shared = writable.filter((folder) => !isInside(workspace, folder) && !isInside(folder, workspace));
    const omitted = [sessionRoot, ...hidden, ...shared].filter((place) => place !== root && isInside(root, place));
    const relative = (place: string) => toRaw(path.relative(root, place));
    return {
      git,
      root,
      prefix: relative(workspace),
      omitted: omitted.map(relative),
      emptyGitDir: this.store.layout.emptyGit,
    };
  }

  /** Git runs outside the sandbox, so never one that a child could have put in `.venv/bin` or the like. */
  #git(workspace: string): Git {
    const { env, writable } = this.settings;
    const isOpen = (folder: string) => [workspace, ...writable].some((open) => isInside(open, realPath(folder)));
    const folders = pathFolders(env.PATH).filter((folder) => !isOpen(folder));
    return new Git(findGit(folders), { ...env, PATH: folders.join(':') });
  }
}
