import type { Call } from './commands/call.ts';
import type { Inspection } from './inspection.ts';
import type { Access } from './paths/access.ts';

/** The user's uncommitted work, by path. A folder stands for all that is in it. */
export interface Uncommitted {
  /** Tracked files that are modified, staged or deleted. */
  changed: string[];
  /** Files that no commit has. */
  added: string[];
}

/** What can still be harmed from a private copy in a closed sandbox. Paths are absolute, as the agent sees them. */
export interface Confined {
  /** Whether the user has opened hosts or local services, such as a database. */
  reachesServices: boolean;
  /** Whether only the agent's own processes can be seen. */
  ownProcesses: boolean;
  /** Whether the user's workspace has this file or folder too. */
  isUsers(file: string): boolean;
  /** Called only when a verdict depends on it. While it is unknown, any file may hold such work. */
  uncommitted(): Uncommitted | undefined;
}

/** Where an agent works and what it may do there. */
export interface Scope {
  /** A real absolute path, where every Bash call starts. It wins over the session root and the scratch folders. */
  workspace: string;
  home: string;
  /** Further writable folders. Home, the session root and the workspace's neighbours count only if listed themselves. */
  scratch: string[];
  /** Folders that may be read, apart from their secrets: some in the session root, and the rest of the project. */
  readable?: string[];
  /** Where a path is on this process's disk, if the agent sees a copy mounted there. */
  locate?(file: string): string;
  /** Told of each command that a call would run, and of each path that it would use. */
  onCommand?(call: Call): void;
  onPath?(inspection: Inspection, access: Access, spelled: string, cwd: string): void;
  sessionRoot: string;
  /** Refuses writes to the workspace. Scratch folders stay writable. */
  readOnly: boolean;
  /** `false` refuses every Bash call. */
  shell: boolean;
  /** The child's environment, for the values of variables. */
  env: Record<string, string | undefined>;
  /** Present in a private copy with a closed sandbox, where what cannot outlive the copy is allowed. */
  confined?: Confined;
  /** Command prefixes that are never escalated. */
  allow?: string[];
  /** The `likenesses` of verdicts that a supervisor has allowed for good. */
  remembered?: string[];
}
