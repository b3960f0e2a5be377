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
  sessionRoot: string;
  /** Refuses writes to the workspace. Scratch folders stay writable. */
  readOnly: boolean;
  /** `false` refuses every Bash call. */
  shell: boolean;
  /** The child's environment, for the values of variables. */
  env: Record<string, string | undefined>;
}
